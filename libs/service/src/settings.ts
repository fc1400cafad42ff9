import type { RuleSettings } from '#domain';
import { readFileSync } from 'node:fs';
import {
  IsBoolean,
  IsIn,
  IsInt,
  IsOptional,
  IsPositive,
  IsUrl,
  Matches,
  Max,
  Min,
  ValidateBy,
  validateSync,
} from 'class-validator';
import { closest, distance } from 'fastest-levenshtein';
import { compile as compileProxies } from '@fastify/proxy-addr';
import { type JwtIssuer, problemWithIssuers } from './jwt-issuers';

type Environment = Record<string, string | undefined>;
type Parser = (text: string) => unknown;

const sources = new Map<string, { variable: string; parse: Parser; owner: object }>();

/** Declares that a field is read from `variable`, or from the file that `variable`_FILE names. */
const setting =
  (parse: Parser, ...rules: PropertyDecorator[]) =>
  (variable: string): PropertyDecorator =>
  (target, field) => {
    sources.set(field as string, { variable, parse, owner: target });
    for (const rule of [IsOptional(), ...rules]) rule(target, field);
  };

const url = (...protocols: string[]): PropertyDecorator =>
  IsUrl(
    { protocols, require_protocol: true, require_tld: false, allow_underscores: true },
    { each: true, message: `must be a URL that starts with ${protocols.join(':// or ')}://` },
  );

const checkedBy = (problemWith: (value: unknown) => string | undefined): PropertyDecorator =>
  ValidateBy({
    name: problemWith.name,
    validator: {
      validate: (value) => problemWith(value) === undefined,
      defaultMessage: (given) => problemWith(given?.value) ?? '',
    },
  });

/** Text that is not JSON stays text, which the setting's rule then refuses. */
function jsonOrText(text: string): unknown {
  try {
    return JSON.parse(text) ?? text;
  } catch {
    return text;
  }
}

function problemWithProxies(value: unknown): string | undefined {
  try {
    compileProxies(value as string[]);
    return undefined;
  } catch {
    return 'must be IP addresses or CIDR ranges, with commas between';
  }
}

const Text = setting(String);
const Count = setting(Number, IsInt(), Min(1));
const Amount = setting(Number, IsPositive());
const Port = setting(Number, IsInt(), Min(0), Max(65535));
const Flag = setting((text) => ({ true: true, 1: true, false: false, 0: false })[text] ?? text, IsBoolean());
const HttpUrl = setting(String, url('http', 'https'));
const NatsUrls = setting((text) => text.split(/\s*,\s*/), url('nats', 'tls'));
const RedisUrl = setting(
  String,
  Matches(/^rediss?:\/\/./, { message: 'must start with redis:// or rediss://' }),
);
const Seed = setting(String, Matches(/^[A-Za-z0-9+/]{43}=$/, { message: 'must be 32 bytes in base64' }));
const Sha256 = setting(String, Matches(/^[0-9a-f]{64}$/, { message: 'must be 64 lower-case hex digits' }));
const Issuers = setting(jsonOrText, checkedBy(problemWithIssuers));
const Proxies = setting((text) => text.split(/\s*,\s*/), checkedBy(problemWithProxies));
const LogLevel = setting(String, IsIn(['debug', 'info', 'warn', 'error', 'silent']));

const MINUTE_MS = 60_000;
const HOUR_MS = 60 * MINUTE_MS;
const GIB = 1024 ** 3;

/** The settings that deciders may read. A key, a password or a server's address does not belong here. */
class VisibleSettings implements Omit<RuleSettings, 'hasWebhook'> {
  @HttpUrl('REMIT_PUBLIC_URL') readonly publicUrl?: string;
  @Text('REMIT_PUBLIC_NATS_URL') readonly publicNatsUrl?: string;
  @Text('REMIT_AUDIT_ORIGIN') readonly auditOrigin?: string;
  @Flag('REMIT_REQUIRE_SIGNATURES') readonly requireSignatures: boolean = false;

  @Count('REMIT_RATE_LIMIT') readonly rateLimit: number = 100;
  @Count('REMIT_DAILY_BYTES') readonly dailyBytes: number = GIB;
  @Count('REMIT_INBOX_LIMIT') readonly inboxLimit: number = 100_000;
  @Count('REMIT_DROP_BOX_LIMIT') readonly dropBoxLimit: number = 10_000;
  @Count('REMIT_ACK_TIMEOUT_MS') readonly ackTimeoutMs: number = 30_000;
  @Count('REMIT_MAX_ATTEMPTS') readonly maxAttempts: number = 5;
  @Count('REMIT_MESSAGE_TTL_MS') readonly messageTtlMs: number = 7 * 24 * HOUR_MS;

  @Count('REMIT_IDLE_MS') readonly idleMs: number = 30 * MINUTE_MS;
  @Count('REMIT_MAX_OPEN_CHILDREN') readonly maxOpenChildren: number = 100;
  @Count('REMIT_REPLY_HOPS') readonly replyHops: number = 20;
  @Count('REMIT_CHAIN_HOPS') readonly chainHops: number = 60;
  @Count('REMIT_MAX_TREE_TASKS') readonly maxTreeTasks: number = 5000;
  @Text('REMIT_SCOPE_REVIEWER') readonly scopeReviewer?: string;
  @Count('REMIT_SCOPE_REVIEW_MS') readonly scopeReviewMs: number = 15 * MINUTE_MS;
  @Count('REMIT_CONFLICT_MS') readonly conflictMs: number = HOUR_MS;

  @Count('REMIT_CONTRACT_WRITE_LIMIT') readonly contractWriteLimit: number = 6000;
  @Count('REMIT_CONTRACT_BYTES') readonly contractBytes: number = 4 * 1024 ** 2;
  @Count('REMIT_CONTRACT_MEMORY') readonly contractMemory: number = 256 * 1024 ** 2;
  @Count('REMIT_CONTRACT_QUESTION_LIMIT') readonly contractQuestionLimit: number = 60;
  @Count('REMIT_CONTRACT_OPEN_QUESTIONS') readonly contractOpenQuestions: number = 500;
  @Count('REMIT_APPROVAL_ANSWER_MS') readonly approvalAnswerMs: number = 24 * HOUR_MS;
  @Count('REMIT_APPROVAL_USE_MS') readonly approvalUseMs: number = HOUR_MS;

  @Count('REMIT_ARTIFACT_BYTES') readonly artifactBytes: number = 100 * 1024 ** 2;
  @Count('REMIT_ARTIFACT_QUOTA_BYTES') readonly artifactQuotaBytes: number = GIB;
}

/** Everything that an operator can set. docs/settings.md explains each. */
export class Settings extends VisibleSettings {
  @NatsUrls('NATS_URL') readonly natsUrls: string[] = ['nats://127.0.0.1:4222'];
  @Text('NATS_PASSWORD') readonly natsPassword?: string;
  @Text('NATS_CA') readonly natsCa?: string;
  @RedisUrl('REDIS_URL') readonly redisUrl: string = 'redis://127.0.0.1:6379';
  @Text('REDIS_PASSWORD') readonly redisPassword?: string;
  @Text('REMIT_HOST') readonly host: string = '127.0.0.1';
  @Port('REMIT_PORT') readonly port?: number;
  @LogLevel('REMIT_LOG_LEVEL') readonly logLevel: string = 'info';
  @HttpUrl('OTEL_EXPORTER_OTLP_ENDPOINT') readonly otlpEndpoint?: string;
  @HttpUrl('OTEL_EXPORTER_OTLP_TRACES_ENDPOINT') readonly otlpTracesEndpoint?: string;

  @Count('REMIT_REPLICAS') readonly replicas: number = 1;
  @Count('REMIT_LEASE_MS') readonly leaseMs: number = 2500;
  @Count('REMIT_SNAPSHOT_BYTES') readonly snapshotBytes: number = 32 * 1024 ** 2;
  @Text('REMIT_HISTORY_DIR') readonly historyDir: string = '.remit/history';
  @Count('REMIT_REDIS_BYTES') readonly redisBytes: number = 256 * 1024 ** 2;
  @Count('REMIT_AUDIT_STREAM_BYTES') readonly auditStreamBytes: number = GIB;
  @Count('REMIT_LOG_MAX_BYTES') readonly logMaxBytes?: number;
  @Amount('REMIT_RETENTION_DAYS') readonly retentionDays?: number;
  @Text('REMIT_ARCHIVE_DIR') readonly archiveDir?: string;
  @Text('REMIT_EVIDENCE_DIR') readonly evidenceDir?: string;

  @Sha256('REMIT_ADMIN_TOKEN_SHA256') readonly adminTokenSha256?: string;
  /** Signs agents' NATS logins. Without it the NATS door stays shut. */
  @Seed('REMIT_NATS_ISSUER_KEY') readonly natsIssuerKey?: string;
  @Issuers('REMIT_JWT_ISSUERS') readonly jwtIssuers?: JwtIssuer[];
  @Text('REMIT_OIDC_CLIENT_SECRET') readonly oidcClientSecret?: string;
  @Proxies('REMIT_TRUSTED_PROXIES') readonly trustedProxies?: string[];
  @Seed('REMIT_AUDIT_KEY') readonly auditKey?: string;
  @HttpUrl('REMIT_WEBHOOK_URL') readonly webhookUrl?: string;
  @Text('REMIT_WEBHOOK_SECRET') readonly webhookSecret?: string;
}

export function ruleSettingsOf(settings: Settings): RuleSettings {
  const visible = Object.entries(settings).filter(
    ([field]) => sources.get(field)?.owner === VisibleSettings.prototype,
  );
  return { ...(Object.fromEntries(visible) as VisibleSettings), hasWebhook: Boolean(settings.webhookUrl) };
}

export const SETTING_NAMES: readonly string[] = [...sources.values()].map(({ variable }) => variable);

export class SettingsError extends Error {}

function read(env: Environment, variable: string): string | undefined {
  const file = env[`${variable}_FILE`];
  if (!file) return env[variable]?.trim();
  try {
    const text = readFileSync(file, 'utf8').trim();
    if (!text) throw new Error(`${file} is empty`);
    return text;
  } catch (error) {
    throw new SettingsError(`${variable}_FILE cannot be read: ${(error as Error).message}`);
  }
}

/** Clients and Kubernetes set REMIT_ variables too, so only a near miss counts as a slip. */
function misspeltSettings(env: Environment): string[] {
  const ours = SETTING_NAMES.filter((name) => name.startsWith('REMIT_'));
  return Object.keys(env).flatMap((variable) => {
    const name = variable.replace(/_FILE$/, '');
    if (!name.startsWith('REMIT_') || ours.includes(name)) return [];
    const meant = ours.includes(`${name}_MS`) ? `${name}_MS` : closest(name, ours);
    const isSlip = meant === `${name}_MS` || distance(name, meant) <= 2;
    return isSlip ? [`${variable} is not a setting (did you mean ${meant}?)`] : [];
  });
}

/** Throws one error that names every bad setting, and never a value, since some are secrets. */
export function loadSettings(env: Environment): Settings {
  const settings = new Settings();
  for (const [field, { variable, parse }] of sources) {
    const text = read(env, variable);
    if (text) Object.assign(settings, { [field]: parse(text) });
  }
  const problems = validateSync(settings).map(({ property, constraints = {} }) => {
    const [rule = ''] = Object.values(constraints);
    return `${sources.get(property)?.variable} ${rule.replace(`${property} `, '')}`;
  });
  problems.push(...misspeltSettings(env));
  if (problems.length > 0) throw new SettingsError(`Bad settings: ${problems.join('; ')}.`);
  return settings;
}
