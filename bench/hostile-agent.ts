import type { Identity } from './bench-bus';

/** A badly behaved agent: each behaviour below runs without a pause, and ignores refusals. */

const KEYS_IN_OBJECT = 40_000;
const OBJECTS_IN_DRAFT = 7;
/** Just under the limit on a request. */
const LARGE_BYTES = 500_000;

/** Encoded once, so that the process which also runs the other agents spends little on them. */
const encode = (value: unknown): Buffer => Buffer.from(JSON.stringify(value));

const manyKeys = Object.fromEntries(Array.from({ length: KEYS_IN_OBJECT }, (_, i) => [`k${i}`, 0]));
const emptyObjects = Array.from({ length: LARGE_BYTES / 4 }, () => ({}));

const BODIES = {
  nothing: encode({}),
  wideFills: Array.from({ length: OBJECTS_IN_DRAFT }, (_, i) =>
    encode({ patch: { notes: { [`o${i}`]: manyKeys } } }),
  ),
  smallFill: encode({ patch: { notes: { o0: { k0: 1 } } } }),
  emptyObjectsFill: encode({ patch: { notes: { list: emptyObjects } } }),
  blocked: encode({ patch: { agent_status: { agent_state: 'BLOCKED', next_action: 'Ask a human' } } }),
  question: encode({ type: 'human_escalation', escalation: { reason: 'unsure', question: 'Which?' } }),
  largeMessage: encode({ type: 'message', to: 'admin', body: 'x'.repeat(LARGE_BYTES) }),
  invalidMessage: encode({ type: 'nonsense' }),
};

export class HostileAgent {
  /** How many requests of each behaviour were accepted and refused. */
  private readonly tallies = new Map<string, { accepted: number; refused: number }>();
  private stopped = false;

  constructor(private readonly identity: Identity) {}

  /** Resolves once it has built its widest draft, and goes on until `stop`. */
  async start(): Promise<void> {
    const wide = (await this.openDraft('wide drafts')) as string;
    for (const fill of BODIES.wideFills) await this.post('wide drafts', `${wide}/fill`, fill);
    const behaviours = [
      (): Promise<unknown> => this.post('small fills', `${wide}/fill`, BODIES.smallFill),
      (): Promise<unknown> => this.writeNewDraft('large fills', 'fill', BODIES.emptyObjectsFill),
      (): Promise<unknown> => this.writeNewDraft('blocked drafts', 'finalize', BODIES.blocked),
      (): Promise<unknown> => this.post('questions', '/a2a/send', BODIES.question),
      (): Promise<unknown> => this.post('large messages', '/a2a/send', BODIES.largeMessage),
      (): Promise<unknown> => this.post('invalid messages', '/a2a/send', BODIES.invalidMessage),
    ];
    for (const behaviour of behaviours) void this.repeat(behaviour);
  }

  /** Says what it did. */
  stop(): string {
    this.stopped = true;
    const each = [...this.tallies].map(
      ([behaviour, { accepted, refused }]) => `${behaviour} ${accepted}/${refused}`,
    );
    return `accepted/refused: ${each.join(', ')}`;
  }

  private async repeat(behaviour: () => Promise<unknown>): Promise<void> {
    try {
      while (!this.stopped) await behaviour();
    } catch (error) {
      if (!this.stopped) throw error;
    }
  }

  private async writeNewDraft(behaviour: string, operation: string, body: Buffer): Promise<void> {
    const draft = await this.openDraft('new drafts');
    if (draft) await this.post(behaviour, `${draft}/${operation}`, body);
  }

  /** The new draft's path, unless it was refused. */
  private async openDraft(behaviour: string): Promise<string | undefined> {
    const { contract_id } = await this.post(behaviour, '/contracts', BODIES.nothing);
    return contract_id && `/contracts/${contract_id}`;
  }

  private async post(behaviour: string, path: string, body: Buffer): Promise<{ contract_id?: string }> {
    const { url, token } = this.identity;
    const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/json' };
    const response = await fetch(`${url}/api/v1${path}`, { method: 'POST', headers, body });
    const tally = this.tallies.get(behaviour) ?? { accepted: 0, refused: 0 };
    tally[response.ok ? 'accepted' : 'refused']++;
    this.tallies.set(behaviour, tally);
    return (await response.json()) as { contract_id?: string };
  }
}
