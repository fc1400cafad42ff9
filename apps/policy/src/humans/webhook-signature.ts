import { Webhook } from 'standardwebhooks';
import { SettingsError } from '#service/settings';

/** Gives the Standard Webhooks headers of one call. */
export type Signer = (id: string, body: string) => Record<string, string>;

const PREFIX = 'whsec_';

function asBase64(secret: string): Webhook | undefined {
  try {
    return new Webhook(secret);
  } catch {
    return undefined;
  }
}

/**
 * Without the prefix, the official libraries read a secret as base64, and as text only in their raw format. One that
 * can be read both ways gets both signatures, so that either kind of receiver accepts the call.
 */
export function signerFor(secret: string): Signer {
  const asText = secret.startsWith(PREFIX) ? undefined : new Webhook(Buffer.from(secret), { format: 'raw' });
  const keys = [asText, asBase64(secret)].filter((key) => key !== undefined);
  if (keys.length === 0) throw new SettingsError(`REMIT_WEBHOOK_SECRET must be base64 after ${PREFIX}.`);
  return (id, body) => {
    const now = new Date();
    return {
      'webhook-id': id,
      'webhook-timestamp': String(Math.floor(now.getTime() / 1000)),
      'webhook-signature': keys.map((key) => key.sign(id, now, body)).join(' '),
    };
  };
}
