import { type KeyObject, verify } from 'node:crypto';
import { BadRecord } from './errors';
import { type RecordLine, tryJson } from './lines';
import { ed25519Key } from './note';

/** The fields of a record that bear on who signed it. */
export interface Header {
  type: string;
  at?: string;
  agent?: string;
  by?: string;
  from?: string;
  auth?: string;
  body_sha256?: string;
  profile?: { public_key?: string | null };
  changes?: { public_key?: string | null };
}

interface Keys {
  current?: KeyObject;
  previous?: KeyObject;
  changedAt: number;
}

/**
 * Messages and keys are one service's records, so their order is exact. Another service may take a request
 * under the old key in the moment before it reads of the new one.
 */
const KEY_CHANGE_GRACE_MS = 10_000;
const MESSAGE = 'message.accepted';
const MUST_BE_SIGNED = [MESSAGE, 'approval.approved', 'contract.verified'];

export const signerOf = (header: Header): string | undefined =>
  header.type === MESSAGE ? header.from : (header.by ?? header.agent);

/** The key that a record gives its `agent`: null takes it away, and undefined leaves it. */
export function keySetBy({ type, profile, changes }: Header): string | null | undefined {
  if (type === 'agent.registered') return profile?.public_key ?? null;
  return type === 'agent.updated' ? changes?.public_key : undefined;
}

function importKey(key: string | null): KeyObject | undefined {
  const raw = Buffer.from(String(key), 'base64');
  return raw.length === 32 ? ed25519Key(raw) : undefined;
}

/** Checks senders' signatures against the keys that the log itself had registered by then. */
export class Senders {
  signatures = 0;
  private readonly keys = new Map<string | undefined, Keys>();

  /** `known` are the keys from before the file's first record. */
  constructor(known: [agent: string, key: string][]) {
    for (const [agent, key] of known) this.keys.set(agent, { current: importKey(key), changedAt: -Infinity });
  }

  check({ index, leaf, body }: RecordLine): void {
    const header = tryJson(leaf) as Header | undefined;
    if (!header) throw new BadRecord(index, 'is not JSON.');
    const signer = signerOf(header);
    const keys = this.keysAt(header, signer);
    const who = JSON.stringify(signer);

    if (body?.signature) {
      const [text, signature] = [Buffer.from(body.text), Buffer.from(body.signature, 'base64')];
      if (!keys.some((key) => key && verify(null, text, key, signature))) {
        throw new BadRecord(index, `was not signed with the key that ${who} had at that point of the log.`);
      }
      const field = misdirected(header, body.text);
      if (field) throw new BadRecord(index, `has another ${field} than the one that ${who} signed.`);
      this.signatures++;
    } else if (MUST_BE_SIGNED.includes(header.type)) {
      const withheld = !body && header.body_sha256 !== undefined;
      const hasKey = !keys.includes(undefined);
      const maybeSigned = withheld && header.auth !== 'token';
      if (!maybeSigned && (hasKey || header.auth === 'signature'))
        throw new BadRecord(index, `has no signature, though ${who} had to sign.`);
    }

    const key = keySetBy(header);
    if (key === undefined) return;
    const current = importKey(key);
    const previous = this.keys.has(header.agent) ? this.keys.get(header.agent)?.current : current;
    this.keys.set(header.agent, {
      current,
      previous,
      changedAt: Date.parse(String(header.at)),
    });
  }

  /** The keys that `signer` may have had for this record. Undefined stands for having none. */
  private keysAt({ type, at }: Header, signer: string | undefined): (KeyObject | undefined)[] {
    const keys = this.keys.get(signer);
    if (!keys) return [undefined];
    const racing = type !== MESSAGE && Date.parse(String(at)) <= keys.changedAt + KEY_CHANGE_GRACE_MS;
    return racing ? [keys.current, keys.previous] : [keys.current];
  }
}

/** A signed body names its target, so that a signature cannot be moved to another record. */
function misdirected(header: Header, text: string): string | undefined {
  const signed = (tryJson(text.trimStart()) ?? {}) as Record<string, unknown>;
  const fields =
    header.type === MESSAGE
      ? ['id', 'from']
      : ['contract_id', 'approval_id', 'fingerprint', 'result', 'commit'];
  return fields.find((field) => {
    const [said, recorded] = [signed[field], header[field as keyof Header]];
    // The bus takes a verdict and its commit in any case, and records them in lower case.
    const meant =
      ['result', 'commit'].includes(field) && typeof said === 'string' ? said.trim().toLowerCase() : said;
    return meant !== undefined && recorded !== undefined && meant !== recorded;
  });
}
