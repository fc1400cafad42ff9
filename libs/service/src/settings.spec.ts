import { loadSettings, ruleSettingsOf } from './settings';

it('names every bad setting, and no value', () => {
  expect(() => loadSettings({ REMIT_RATE_LIMIT: '0', REMIT_AUDIT_KEY: 'hunter2' })).toThrow(
    /^Bad settings: REMIT_AUDIT_KEY must be 32 bytes in base64; REMIT_RATE_LIMIT must not be less than 1\.$/,
  );
});

it.each([
  ['REMIT_RATE_LIMT', 'REMIT_RATE_LIMIT'],
  ['REMIT_REQUIRE_SIGNATURE', 'REMIT_REQUIRE_SIGNATURES'],
  ['REMIT_ACK_TIMEOUT', 'REMIT_ACK_TIMEOUT_MS'],
  ['REMIT_AUDITKEY_FILE', 'REMIT_AUDIT_KEY'],
])('takes %s for a slip', (name, meant) => {
  expect(() => loadSettings({ [name]: '1' })).toThrow(`${name} is not a setting (did you mean ${meant}?)`);
});

it("ignores clients' and Kubernetes' variables", () => {
  const names = ['REMIT_URL', 'REMIT_TOKEN', 'REMIT_CREDS', 'REMIT_NATS_PORT', 'REMIT_GATEWAY_SERVICE_HOST'];
  expect(loadSettings(Object.fromEntries(names.map((name) => [name, 'x'])))).toEqual(loadSettings({}));
});

it('does not take an empty file for a secret that was left unset', () => {
  expect(() => loadSettings({ REMIT_AUDIT_KEY_FILE: '/dev/null' })).toThrow(
    'REMIT_AUDIT_KEY_FILE cannot be read: /dev/null is empty',
  );
});

it('gives deciders the limits, and no key, password or address of a server', () => {
  const key = `${'k'.repeat(43)}=`;
  const rules = ruleSettingsOf(
    loadSettings({
      NATS_URL: 'nats://hidden:4222',
      NATS_PASSWORD: 'hidden',
      REDIS_URL: 'redis://:hidden@redis',
      REDIS_PASSWORD: 'hidden',
      REMIT_WEBHOOK_URL: 'https://example.com/hidden',
      REMIT_WEBHOOK_SECRET: 'hidden',
      REMIT_AUDIT_KEY: key,
      REMIT_NATS_ISSUER_KEY: key,
      REMIT_ADMIN_TOKEN_SHA256: 'a'.repeat(64),
      REMIT_RATE_LIMIT: '7',
    }),
  );
  expect(rules).toMatchObject({ rateLimit: 7, maxAttempts: 5, hasWebhook: true });
  expect(JSON.stringify(rules)).not.toMatch(/hidden|kkkk|aaaa/);
});
