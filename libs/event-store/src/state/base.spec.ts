import { type Cluster, startServers } from '#launcher';
import { connectProcess, type TestProcess } from '#service/testing/resources';
import { baseName } from '../log/base-store';
import { BaseVersionError, replayTables } from './base';
import { packSnapshot } from './snapshots';

const silent: any = { debug() {}, info() {}, warn() {}, error() {}, fatal() {} };
const FIRST = 10;

let servers: Cluster;
let resources: TestProcess;

beforeAll(async () => {
  servers = await startServers();
  resources = await connectProcess(servers.env(), silent);
  const base: any = { version: 2, sequence: FIRST - 1, fence: 7, tables: [['sums', [['n', 3]]]] };
  await resources.log.stream.bases.create(1);
  await resources.log.stream.bases.put(baseName(FIRST, 'policy'), (await packSnapshot(base)).data);
});
afterAll(async () => {
  await resources?.close();
  await servers?.stop();
});

const eachRow = (change) => (tables) =>
  tables.map(([name, rows]) => [name, rows.map(([key, row]) => [key, change(row)])]);
const toObject = eachRow((count) => ({ count }));
const renameField = eachRow(({ count }) => ({ total: count }));

async function startWith(version: number, baseConversions?: object) {
  const createState = (store) => ({ sums: store.table('sums') });
  const decider: any = { service: 'policy', version, baseConversions, reads: [], createState };
  const trimmed: any = { first: FIRST, stream: resources.log.stream, read: () => [] };
  return (await replayTables(decider, trimmed, FIRST, new AbortController().signal)).snapshot;
}

it('converts a base through each later version, and leaves it readable by its own', async () => {
  expect(await startWith(4, { 1: renameField, 2: toObject, 3: renameField })).toEqual({
    sequence: FIRST - 1,
    fence: 7,
    tables: [['sums', [['n', { total: 3 }]]]],
  });
  expect((await startWith(2)).tables).toEqual([['sums', [['n', 3]]]]);
});

it.each([
  ['a step is missing', 4, { 2: toObject }],
  ['it is of a later release', 1, {}],
])('refuses a base if %s', async (_, version, conversions) => {
  await expect(startWith(version, conversions)).rejects.toThrow(BaseVersionError);
});
