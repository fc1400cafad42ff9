import { setTimeout as sleep } from 'node:timers/promises';
import { FaultyProxy, portOf } from './faulty-proxy';

const PROBE_EVERY_MS = 250;
const PROBE_TIMEOUT_MS = 1000;

/** One address for the gateways, as a Kubernetes Service is: new connections take turns among those that are ready. */
export async function balance(gatewayUrls: string[], signal: AbortSignal): Promise<FaultyProxy> {
  const ready = new Set(gatewayUrls);
  const watch = async (url: string): Promise<void> => {
    while (!signal.aborted) {
      const isReady = await fetch(`${url}/readyz`, { signal: AbortSignal.timeout(PROBE_TIMEOUT_MS) })
        .then(async (response) => (await response.text()) && response.ok)
        .catch(() => false);
      if (isReady) ready.add(url);
      else ready.delete(url);
      await sleep(PROBE_EVERY_MS);
    }
  };
  for (const url of gatewayUrls) void watch(url);
  let turn = 0;
  return FaultyProxy.open(() => {
    const ports = [...ready].map(portOf);
    return ++turn % 2 ? ports : ports.reverse();
  });
}
