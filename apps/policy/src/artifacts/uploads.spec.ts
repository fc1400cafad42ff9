import { InMemoryBus, registered } from '#testing';
import { policy } from '../policy';
import { uploadCommands } from './uploads';

const MINUTE_MS = 60_000;

function setUp(settings = {}) {
  const bus = new InMemoryBus([policy], {
    settings: { artifactBytes: 80, artifactQuotaBytes: 100, ...settings },
  });
  bus.given(registered('dev'));
  const ask = (name: keyof typeof uploadCommands, input = {}): any =>
    bus.decide(policy, (state, context) =>
      uploadCommands[name](state, { caller: bus.caller('dev'), input } as never, context),
    );
  return { bus, ask };
}

it('gives an upload of unknown length all that it may have', () => {
  const { ask } = setUp();
  expect([1, 2, 3].map(() => ask('reserveUpload').bytes)).toEqual([80, 20, 0]);
});

it("keeps counting a dead gateway's upload until it is swept, and never stores one that may have been", () => {
  const { bus, ask } = setUp();
  const { object } = ask('reserveUpload', { bytes: 80 });
  bus.advance(9 * MINUTE_MS);
  expect(ask('listSpentUploads')).toEqual([]);
  bus.advance(MINUTE_MS);
  expect(ask('listSpentUploads')).toEqual([object]);
  expect(() => ask('commitUpload', { object, sha256: 'a', bytes: 80 })).toThrow('took too long');
  expect(() => ask('reserveUpload', { bytes: 21 })).toThrow('20 bytes left');
  ask('releaseUpload', { object });
  expect(ask('reserveUpload', { bytes: 80 }).bytes).toBe(80);
});

it('never sweeps an artifact', () => {
  const { bus, ask } = setUp();
  const [first, second] = [1, 2].map(() => ask('reserveUpload', { bytes: 10 }).object);
  for (const object of [first, second])
    expect(ask('commitUpload', { object, sha256: 'a', bytes: 10 })).toEqual({ kept: first });
  bus.advance(60 * MINUTE_MS);
  expect(ask('listSpentUploads')).toEqual([second]);
});

it('limits how often an identity starts one, and refuses on a full disk', () => {
  const { bus, ask } = setUp({ rateLimit: 1 });
  ask('reserveUpload', { bytes: 0 });
  expect(() => ask('reserveUpload', { bytes: 0 })).toThrow('1 uploads a minute');
  bus.advance(MINUTE_MS);
  bus.storageFull = true;
  expect(() => ask('reserveUpload', { bytes: 0 })).toThrow('no room');
});
