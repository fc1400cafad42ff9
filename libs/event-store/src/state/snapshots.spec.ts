import { randomBytes } from 'node:crypto';
import { type Cluster, startServers } from '#launcher';
import { BUCKETS, objectStreamOf } from '#protocol';
import { connectProcess, type TestProcess } from '#service/testing/resources';
import { Objects } from '../log/objects';
import { packSnapshot, Snapshots } from './snapshots';

const silent: any = { debug() {}, info() {}, warn() {}, error() {}, fatal() {} };
const STREAM = objectStreamOf(BUCKETS.snapshots);

let servers: Cluster;
let resources: TestProcess;
let objects: Objects;

beforeAll(async () => {
  servers = await startServers();
  resources = await connectProcess(servers.env(), silent);
  objects = new Objects(resources.nats, BUCKETS.snapshots);
});
beforeEach(() => resources.log.stream.manager.streams.purge(STREAM));
afterAll(async () => {
  await resources?.close();
  await servers?.stop();
});

/** It takes several chunks. */
const snapshotAt = (sequence: number): any => ({
  sequence,
  fence: 1,
  tables: [['rows', [['key', randomBytes(1_000_000).toString('base64')]]]],
});

it('keeps only the latest, in a form that any NATS client reads', async () => {
  const snapshots = new Snapshots(objects, 'log:policy:1');
  expect(await snapshots.load()).toBeUndefined();
  await snapshots.save(await packSnapshot(snapshotAt(1)));
  const latest = snapshotAt(2);
  const packed = await packSnapshot(latest);
  await snapshots.save(packed);
  await new Snapshots(objects, 'log:router:1').save({ sequence: 3, data: Buffer.of(1) });

  expect(await snapshots.load()).toEqual(latest);
  const listed = await objects.list();
  expect(listed.map(({ name, metadata }) => [name, metadata?.sequence])).toEqual([
    ['log:policy:1', '2'],
    ['log:router:1', '3'],
  ]);
  const { state } = await resources.log.stream.manager.streams.info(STREAM);
  expect(state.messages).toBe(listed.reduce((sum, { chunks }) => sum + chunks + 1, 0));
  const bucket = await resources.nats.jetstream().views.os(BUCKETS.snapshots);
  expect(Buffer.compare((await bucket.getBlob('log:policy:1'))!, packed.data)).toBe(0);
});

it('keeps a snapshot that was stored though its answer was lost', async () => {
  const snapshots = new Snapshots(objects, 'log:policy:1');
  await snapshots.save(await packSnapshot(snapshotAt(1)));
  const write = objects.write.bind(objects);
  jest
    .spyOn(objects, 'write')
    .mockImplementationOnce((...args) => write(...args).then(() => Promise.reject(new Error('TIMEOUT'))));
  const latest = snapshotAt(2);
  await expect(snapshots.save(await packSnapshot(latest))).rejects.toThrow('TIMEOUT');

  expect(await snapshots.load()).toEqual(latest);
  const { state } = await resources.log.stream.manager.streams.info(STREAM);
  expect(state.messages).toBe((await objects.info('log:policy:1'))!.chunks + 1);
});

it('fails, and does not wait, if its chunks were purged after its name was read', async () => {
  const snapshots = new Snapshots(objects, 'log:policy:1');
  await snapshots.save(await packSnapshot(snapshotAt(1)));
  await objects.dropChunks((await objects.info('log:policy:1'))!.nuid);
  await expect(snapshots.load()).rejects.toThrow('lacks a part');
});
