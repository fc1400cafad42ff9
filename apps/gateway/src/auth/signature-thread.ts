import { parentPort } from 'node:worker_threads';
import { verifySignature } from '#protocol/signatures';
import type { Claim } from './signatures';

parentPort?.on('message', (claims: Claim[]) =>
  parentPort?.postMessage(claims.map((claim) => verifySignature(...claim))),
);
