import { existsSync } from 'node:fs';
import { type Command, Option } from 'commander';
import type { AgentView, Params, Profile, Role } from '#protocol';
import type { KeyPair } from '#protocol/signatures';
import { type CredentialsFile, readCredentialsFile } from '#sdk/credentials';
import { defaultFile, natsUrlOf, saveCredentials } from '../credentials-file';
import { UsageError } from '../failure';
import { decimal, duration, integer, paged, type Paging, repeated } from '../options';
import { clientCommand, examples, operatorAction, type Session } from '../session';
import { age, briefLine, fields, table } from '../terminal';

/** `default` returns a limit to the deployment's own. */
type Limit = number | 'default';

interface ProfileFlags {
  /** False for --no-team and --no-accepts-from. */
  team?: string | false;
  acceptsFrom?: string[] | false;
  role?: Role;
  trust?: number;
  trustLevel?: number;
  description?: string;
  capability?: string[];
  contracts?: boolean;
  originator?: boolean;
  autoAck?: boolean;
  dailyUsd?: number | 'none';
  rateLimit?: Limit;
  ackTimeoutMs?: Limit;
  idleMs?: Limit;
  publicKey?: string;
  /** False for --no-login. */
  login?: false;
  issuer?: string;
  subject?: string;
  readsBodies?: boolean;
}

interface TokenFlags {
  expiresIn?: number;
  grace?: number;
}

const limit = (text: string): Limit => (text === 'default' ? text : integer(text));
const orNull = (value?: Limit): number | null | undefined => (value === 'default' ? null : value);

const withProfile = (command: Command): Command =>
  command
    .option('--role <role>', 'agent, human, auditor or admin')
    .option('--team <name>', 'it sees and reaches only this team')
    .option('--no-team', 'it is global')
    .option(
      '--accepts-from <who>',
      'an id or team:NAME; exactly these may give it work (repeatable)',
      repeated,
    )
    .option('--no-accepts-from', 'its own team and global identities may')
    .option('--trust <level>', '0 to 4; at 2, 3 and 4 it may delegate 1, 2 and 3 levels deep', integer)
    .addOption(new Option('--trust-level <level>').argParser(integer).hideHelp())
    .option('--description <text>', 'what it is for')
    .option('--capability <name>', 'what others can find it by (repeatable)', repeated)
    .option('--contracts', 'a finalized contract must back each task that it completes')
    .option('--no-contracts', 'it may complete tasks with none, as unverified')
    .option('--originator', 'it may start a new tree while it holds a task')
    .option('--no-originator', 'it may not')
    .option('--auto-ack', 'it never has to ack, and gives up redelivery')
    .option('--no-auto-ack', 'it must ack')
    .option('--rate-limit <n>', 'messages in any minute, or "default"', limit)
    .option('--daily-usd <dollars>', 'the most that it may spend in a UTC day, or "none"', (text) =>
      text === 'none' ? text : decimal(text),
    )
    .option('--ack-timeout-ms <ms>', 'how long it may hold a message, or "default"', limit)
    .option('--idle-ms <ms>', 'the silence after which its turn is cut, or "default"', limit)
    .option('--public-key <base64>', 'an Ed25519 key that was made elsewhere')
    .option('--issuer <iss>', 'with --subject: a JWT with these claims serves as its token')
    .option('--subject <sub>', 'see --issuer')
    .addOption(new Option('--no-login', 'no JWT serves as its token').conflicts(['issuer', 'subject']))
    .option('--reads-bodies', 'it may read what people and agents wrote')
    .option('--no-reads-bodies', 'an auditor that may not, for shipping records');

function loginOf({ login, issuer, subject }: ProfileFlags): Profile['login'] | undefined {
  if (issuer !== undefined && subject !== undefined) return { issuer, subject };
  if (issuer !== undefined || subject !== undefined)
    throw new UsageError('Give --issuer and --subject together.');
  return login === false ? null : undefined;
}

const EXPIRES_IN = [
  '--expires-in <time>',
  'how long the new token works, such as 12h or 90d',
  duration,
] as const;

const expiryOf = ({ expiresIn }: TokenFlags): string | undefined =>
  expiresIn === undefined ? undefined : new Date(Date.now() + expiresIn).toISOString();

const profileOf = (flags: ProfileFlags): Partial<Profile> => ({
  role: flags.role,
  team: flags.team === false ? null : flags.team,
  accepts_from: flags.acceptsFrom === false ? null : flags.acceptsFrom,
  trust_level: flags.trust ?? flags.trustLevel,
  description: flags.description,
  capabilities: flags.capability,
  contracts: flags.contracts,
  originator: flags.originator,
  auto_ack: flags.autoAck,
  daily_usd: flags.dailyUsd === 'none' ? null : flags.dailyUsd,
  rate_limit: orNull(flags.rateLimit),
  ack_timeout_ms: orNull(flags.ackTimeoutMs),
  idle_ms: orNull(flags.idleMs),
  public_key: flags.publicKey,
  login: loginOf(flags),
  reads_bodies: flags.readsBodies,
});

const statusOf = ({ revoked, disabled }: AgentView): string =>
  revoked ? 'revoked' : disabled ? 'disabled' : 'active';

function agentView(agent: AgentView): string {
  const { id, revoked, disabled, reputation, ...rest } = agent;
  return fields({ id, status: statusOf(agent), ...rest, score: reputation.score });
}

const newKeys = async (): Promise<KeyPair> => (await import('#protocol/signatures')).generateKeyPair();

function ownFile({ credentialsFile }: Session): Partial<CredentialsFile> {
  return credentialsFile === undefined ? {} : readCredentialsFile(credentialsFile);
}

async function add(
  session: Session,
  id: string,
  flags: ProfileFlags & TokenFlags & { tokenOnly?: boolean; out?: string },
): Promise<void> {
  if (loginOf(flags)) {
    // Its token is dropped here, so that the issuer alone decides who gets in.
    const { agent } = await session.call('registerAgent', { id, ...profileOf(flags) });
    return session.show(
      { agent },
      () => `Added ${id} (${agent.role}). It logs in with a JWT, and has no credentials file.`,
    );
  }
  const { url } = session.client.credentials;
  const nats_url = await natsUrlOf(session);
  const file = flags.out ?? defaultFile(id);
  const keys = flags.tokenOnly || flags.publicKey ? undefined : await newKeys();
  const agent = await saveCredentials(file, { replace: false }, async () => {
    const public_key = keys?.publicKey ?? flags.publicKey;
    const { agent, token } = await session.call('registerAgent', {
      id,
      ...profileOf(flags),
      public_key,
      expires_at: expiryOf(flags),
    });
    return { answer: agent, credentials: { id, token, url, nats_url, private_key: keys?.privateKey } };
  });
  session.show({ agent, credentials_file: file }, () =>
    [
      `Added ${id} (${agent.role}, trust ${agent.trust_level}, ${agent.public_key ? 'signs' : 'token only'}).`,
      `Its credentials are in ${file}. Try: remit whoami --creds ${file}`,
    ].join('\n'),
  );
}

async function rotate(
  session: Session,
  id: string,
  flags: TokenFlags & { newKey?: boolean; out?: string },
): Promise<void> {
  const { url } = session.client.credentials;
  const own = ownFile(session);
  const file = flags.out ?? (own.id === id ? session.credentialsFile : undefined) ?? defaultFile(id);
  const old = existsSync(file) ? readCredentialsFile(file) : undefined;
  if (old && (old.id !== id || (old.url?.replace(/\/+$/, '') !== url && flags.out === undefined))) {
    throw new UsageError(`${file} is not for "${id}" at ${url}. Name the file to write with --out.`);
  }
  const keys = flags.newKey ? await newKeys() : undefined;
  const private_key = keys?.privateKey ?? old?.private_key;
  const agent = await saveCredentials(file, { replace: old !== undefined }, async () => {
    const { agent, token } = await session.call('rotateToken', {
      id,
      public_key: keys?.publicKey,
      expires_at: expiryOf(flags),
      grace_ms: flags.grace,
    });
    return { answer: agent, credentials: { nats_url: own.nats_url, ...old, id, token, url, private_key } };
  });
  session.show(
    { agent, credentials_file: file },
    () =>
      `The old token of ${id} ${flags.grace ? 'works until its grace ends' : 'is void'}. The new one is in ${file}.`,
  );
  if (agent.public_key && !private_key)
    session.hint('Copy its "private_key" into that file, or rotate with --new-key.');
}

async function update(session: Session, id: string, changes: Partial<Profile>): Promise<void> {
  if (Object.values(changes).every((value) => value === undefined)) {
    throw new UsageError('Name something to change, such as --trust 2.');
  }
  const answer = await session.call('updateAgent', { id, ...changes });
  session.show(answer, () => agentView(answer.agent));
}

function addChanges(agent: Command): void {
  withProfile(agent.command('add <id>'))
    .description('register an identity, make its key pair here, and write its credentials file')
    .addOption(
      new Option('--token-only', 'make no key: its token alone vouches for it').conflicts('publicKey'),
    )
    .option('--out <file>', 'where the credentials go (default: ID.creds.json)')
    .option(...EXPIRES_IN)
    .action(operatorAction(add));
  withProfile(agent.command('update <id>'))
    .description('change an identity; the change binds at once')
    .action(
      operatorAction((session, id: string, flags: ProfileFlags) => update(session, id, profileOf(flags))),
    );
  agent
    .command('disable <id>')
    .description('shut an identity out until it is enabled')
    .action(operatorAction((session, id: string) => update(session, id, { disabled: true })));
  agent
    .command('enable <id>')
    .description('let a disabled identity in again')
    .action(operatorAction((session, id: string) => update(session, id, { disabled: false })));
  agent
    .command('rotate <id>')
    .description('replace your own token, or as an admin any, and update the credentials file')
    .option('--new-key', 'replace the key pair too')
    .option('--out <file>', 'the credentials file (default: ID.creds.json)')
    .option('--grace <time>', 'how long the old token still works, such as 10m (default: 0s)', duration)
    .option(...EXPIRES_IN)
    .action(operatorAction(rotate));
  agent
    .command('revoke <id>')
    .description('shut an identity out for good; its id cannot be used again')
    .action(
      operatorAction(async (session, id: string) => {
        session.show(await session.call('revokeAgent', { id }), () => `Revoked ${id}.`);
      }),
    );
}

function addReads(agent: Command): void {
  paged(agent.command('list'))
    .description('find identities')
    .option('--capability <name>', 'only those that have this capability')
    .option('--role <role>', 'agent, human, auditor or admin')
    .option('--team <name>', 'only those in this team')
    .option('--search <text>', 'a part of the id or the description')
    .option('--revoked', 'include revoked identities')
    .action(
      operatorAction(async (session, filters: Params<'listAgents'>) => {
        const answer = await session.call('listAgents', filters);
        const rows = answer.agents.map((each) => ({
          id: each.id,
          role: each.role,
          ...(answer.agents.some(({ team }) => team) && { team: each.team }),
          trust: each.trust_level,
          status: statusOf(each),
          connected: each.connected ? 'yes' : 'no',
          seen: age(each.last_seen),
          backlog: each.backlog,
          tasks: each.open_tasks,
          ready: each.ready_tasks,
          score: each.reputation.score?.toFixed(2),
          capabilities: briefLine(each.capabilities),
        }));
        session.show(answer, () => table(rows, 'No identities match.'));
      }),
    );
  agent
    .command('show <id>')
    .description('show one identity')
    .action(
      operatorAction(async (session, id: string) => {
        const answer = await session.call('getAgent', { id });
        session.show(answer, () => agentView(answer.agent));
      }),
    );
  agent
    .command('metrics <id>')
    .description("show an identity's counts")
    .action(
      operatorAction(async (session, id: string) => {
        const answer = await session.call('getAgentMetrics', { id });
        session.show(answer, () => fields(answer));
      }),
    );
  paged(agent.command('reputation <id>'))
    .description("show an identity's score, and the events that it traces to")
    .action(
      operatorAction(async (session, id: string, paging: Paging) => {
        const answer = await session.call('getReputation', { id, ...paging });
        session.show(
          answer,
          () => `${fields(answer.reputation)}\n\n${table(answer.ledger, 'Nothing is counted yet.')}`,
        );
      }),
    );
}

export function command(): Command {
  const agent = clientCommand('agent', 'add, find, change and revoke identities')
    .addHelpText('after', '\nWith no other credentials, these commands use .remit/admin.json.')
    .addHelpText(
      'after',
      examples(
        'remit agent add lead --trust 3',
        'remit agent add linter --capability lint --no-contracts',
        'remit agent add on-call --role human',
        'remit agent list --capability lint',
      ),
    );
  addChanges(agent);
  addReads(agent);
  return agent;
}
