import { ACCOUNTS, inboxPrefix, LIMITS, LOGINS, SERVICES, STREAMS, SUBJECTS } from '#protocol';
import { type Host, HOSTS } from './secrets';

/** Any text here may be `fromEnv(NAME)`, which keeps a secret or a pod's name out of the file. */
export interface NatsOptions {
  serverName: string;
  /** `host:port` for clients. */
  listen: string;
  /** `host:port` for the monitoring endpoints, which ask for no password. Default: off. */
  monitor?: string;
  storeDir: string;
  /** What each account may store. In a cluster every replica counts. */
  storageBytes: { bus: number; audit: number };
  passwords: Record<Host, string>;
  /** The public nkey whose signature admits agents: see `issuerOf`. */
  issuer: string;
  cluster?: {
    listen: string;
    password: string;
    /** Every node, as `routeUrl` writes it. */
    routes: string[];
  };
}

interface User {
  user: string;
  password: string;
  permissions?: object;
}

const ROUTE_USER = 'remit.route';
const MEMORY_STORE_BYTES = 64 * 1024 ** 2;
const AUDIT_CONSUMERS = 256;

export const fromEnv = (variable: string): string => `\${${variable}}`;

export const routeUrl = (address: string, password: string): string =>
  `nats-route://${ROUTE_USER}:${password}@${address}`;

/** What erasure, retention and the migration do to the log. */
const LOG_REWRITES = [
  SUBJECTS.redacted('*'),
  'remit.migration.>',
  ...[STREAMS.events, STREAMS.redacted, STREAMS.migration].flatMap((stream) =>
    ['DELETE', 'PURGE', 'MSG.DELETE'].map((verb) => `$JS.API.STREAM.${verb}.${stream}`),
  ),
];

/** A service cannot write another's events or read another's replies, and only policy can delete from the log. */
function confine(host: Host): object | undefined {
  if (host === 'all') return undefined;
  const othersEvents = SERVICES.filter((other) => other !== host).map(SUBJECTS.events);
  const othersInboxes = HOSTS.filter((other) => other !== host).map(
    (other) => `${inboxPrefix(LOGINS.service(other))}.>`,
  );
  return {
    publish: { deny: [...othersEvents, SUBJECTS.tail, ...(host === 'policy' ? [] : LOG_REWRITES)] },
    subscribe: { deny: othersInboxes },
  };
}

function accountsOf({ passwords, storageBytes }: NatsOptions): Record<string, { users: User[] }> {
  const dropBox = SUBJECTS.dropBox('*');
  const accounts = {
    [ACCOUNTS.bus]: {
      jetstream: { max_file: storageBytes.bus, max_mem: MEMORY_STORE_BYTES },
      exports: [{ service: dropBox, accounts: [ACCOUNTS.agents] }],
      users: HOSTS.map((host) => ({
        user: LOGINS.service(host),
        password: passwords[host],
        permissions: confine(host),
      })),
    },
    [ACCOUNTS.agents]: {
      // Not renamed, since a renamed wildcard import can crash NATS 2.10.
      imports: [{ service: { account: ACCOUNTS.bus, subject: dropBox } }],
      users: [{ user: LOGINS.gatewayAgents, password: passwords.gateway }],
    },
    [ACCOUNTS.audit]: {
      jetstream: {
        max_file: storageBytes.audit,
        max_mem: MEMORY_STORE_BYTES,
        max_consumers: AUDIT_CONSUMERS,
      },
      users: [{ user: LOGINS.auditCopy, password: passwords.audit }],
    },
    [ACCOUNTS.auth]: { users: [{ user: LOGINS.gatewayAuth, password: passwords.gateway }] },
    [ACCOUNTS.system]: {
      users: [
        {
          user: LOGINS.gatewaySystem,
          password: passwords.gateway,
          // Enough to find and cut a revoked agent's connections, and to see that each node syncs its writes.
          permissions: {
            publish: { allow: ['$SYS.REQ.SERVER.*.KICK', '$SYS.REQ.*.*.CONNZ', '$SYS.REQ.SERVER.PING.JSZ'] },
          },
        },
      ],
    },
  };
  return accounts;
}

/** The configuration of one NATS server, alone or in a cluster, as data. The Helm chart starts from it. */
export function natsSettings(options: NatsOptions): object {
  const { cluster, storageBytes } = options;
  const accounts = accountsOf(options);
  return {
    server_name: options.serverName,
    listen: options.listen,
    http: options.monitor,
    max_payload: LIMITS.natsPayloadBytes,
    // A login's JWT can be larger than the default of 4 KiB. This is Node's limit on HTTP headers.
    max_control_line: 16 * 1024,
    jetstream: {
      store_dir: options.storeDir,
      // By default an acknowledged write may stay unsynced for two minutes.
      sync_interval: 'always',
      max_file_store: storageBytes.bus + storageBytes.audit,
      max_memory_store: 2 * MEMORY_STORE_BYTES,
    },
    cluster: cluster && {
      name: 'remit',
      listen: cluster.listen,
      routes: cluster.routes,
      authorization: { user: ROUTE_USER, password: cluster.password },
      no_advertise: true,
      // By default a silent node keeps its routes for over a minute, and is handed its share of the requests.
      ping_interval: '1s',
      ping_max: 3,
    },
    accounts,
    system_account: ACCOUNTS.system,
    authorization: {
      timeout: 5,
      auth_callout: {
        issuer: options.issuer,
        account: ACCOUNTS.auth,
        auth_users: Object.values(accounts).flatMap(({ users }) => users.map(({ user }) => user)),
      },
    },
  };
}

/** The same as a file. NATS reads JSON, and expands a variable only where it stands unquoted. */
export function natsConfig(options: NatsOptions): string {
  return `${JSON.stringify(natsSettings(options), null, 2).replace(/"\$\{(\w+)\}"/g, '$$$1')}\n`;
}
