import fc from 'fast-check';
import { createSigner, generateKeyPair, type KeyPair } from '#protocol';
import { signContents } from './bundle';
import { signCheckpoint } from './checkpoint';
import { BadRecord, VerificationError } from './errors';
import {
  formatRecord,
  formatSeal,
  hashRecordBody,
  leafCheck,
  MAX_LINE_LENGTH,
  type RecordBody,
} from './lines';
import { NoteSigner, parseKey } from './note';
import { proveInclusion } from './proofs';
import { hashLeaf, rootOfLeaves } from './tree';
import { verifyFile, type VerifyOptions } from './verify';

const signer = new NoteSigner('example.com/log', Buffer.alloc(32, 1));
const key = parseKey(signer.verifierKey)!;
const [first, second] = [generateKeyPair(), generateKeyPair()];

/** A log that signs whatever it is given, as a dishonest bus could. */
class Log {
  readonly records: { leaf: string; body?: RecordBody }[] = [];

  add(fields: object, body?: RecordBody, at = '2030-01-01T00:00:00.000Z') {
    const leaf = JSON.stringify({ v: 1, at, ...fields, body_sha256: body && hashRecordBody(body) });
    this.records.push({ leaf, body });
    return this;
  }

  signed(fields: object, said: object, keys?: KeyPair, at?: string) {
    const text = JSON.stringify(said);
    return this.add(
      fields,
      { salt: 'c2FsdA', text, signature: keys && createSigner(keys.privateKey)(text) },
      at,
    );
  }

  message(id: string, keys?: KeyPair, fields = {}) {
    const header = {
      type: 'message.accepted',
      id,
      from: 'ann',
      auth: keys ? 'signature' : 'token',
      ...fields,
    };
    return this.signed(header, { id, from: 'ann', body: `é\n${id}`, leaf_check: '' }, keys);
  }

  checkpoint(size = this.records.length) {
    return this.add({ type: 'audit.checkpoint', size, note: signCheckpoint(this.head(size), signer) });
  }

  root(start: number, end: number) {
    return rootOfLeaves(this.records.slice(start, end).map(({ leaf }) => hashLeaf(leaf)));
  }

  head(size = this.records.length) {
    return { origin: signer.name, size, root: this.root(0, size) };
  }

  line(index: number, proof?: string[], record = this.records[index]!) {
    return formatRecord({ index, ...record, check: leafCheck(index, hashLeaf(record.leaf)), proof });
  }

  export() {
    return [
      ...this.records.map((_, i) => this.line(i)),
      formatSeal({ checkpoint: signCheckpoint(this.head(), signer) }),
    ];
  }

  async bundle(...indexes: number[]) {
    const head = this.head();
    const prove = async (i: number) =>
      this.line(i, await proveInclusion(i, head.size, ({ start, end }) => this.root(start, end)));
    const seal = {
      checkpoint: signCheckpoint(head, signer),
      contents: signContents('task t', head.root, indexes, signer),
    };
    return [...(await Promise.all(indexes.map(prove))), formatSeal(seal)];
  }
}

const registered = () =>
  new Log().add({ type: 'agent.registered', agent: 'ann', profile: { public_key: first.publicKey } });
const rekeyed = () =>
  registered().add({ type: 'agent.updated', agent: 'ann', changes: { public_key: second.publicKey } });

const log = registered()
  .message('m1', first)
  .add({ type: 'message.acked', agent: 'bob' })
  .checkpoint(2)
  .message('m4', first)
  .add({ type: 'message.acked', agent: 'cat' })
  .checkpoint()
  .add({ type: 'task.closed', status: 'failed' });
const lines = log.export();

const verify = (file: string[], options?: Partial<VerifyOptions>) => verifyFile(file, { key, ...options });
const rejection = (index: number, reason: string) => ({ index, message: expect.stringContaining(reason) });
const edited = (file: string[], line: number, from: string | RegExp, to: string) =>
  file.with(line, file[line]!.replace(from, to));
const renumbered = (...order: number[]) => [
  ...order.map((old, i) => lines[old]!.replace(/\d+/, String(i))),
  lines[8]!,
];
const forged = (index: number, from: string, to: string) =>
  lines.with(index, log.line(index, undefined, { leaf: log.records[index]!.leaf.replace(from, to) }));

describe('an export', () => {
  it('verifies, however it is cut into chunks or saved', async () => {
    const expected = { ...log.head(), records: 8, bodies: 2, first: 0, withheld: 0, erased: 0, signatures: 2 };
    const text = lines.join('');
    for (const chunks of [
      lines,
      [...text],
      [text.trimEnd()],
      [`\ufeff${text.replaceAll('\n', '\r\n')}\r\n`],
    ]) {
      expect(await verify(chunks)).toEqual(expected);
    }
  });

  it('counts the bodies of a file that withholds them all', async () => {
    const bare = lines.map((line) => line.replace(/,"salt".*/, '}'));
    expect(await verify(bare)).toMatchObject({ bodies: 0, withheld: 2, signatures: 0 });
  });

  it.each<[string, string[], number, string]>([
    ['an edited header', edited(lines, 2, 'bob', 'eve'), 2, 'was edited'],
    ['an added field', edited(lines, 2, ',"leaf_check', ',"by":"eve","leaf_check'), 2, 'was edited'],
    ['a repeated field at the end', edited(lines, 2, /}\n/, ',"agent":"eve"}\n'), 2, 'not in the form'],
    ['a field after the body', edited(lines, 4, /}\n/, ',"from":"eve"}\n'), 4, 'not in the form'],
    ['a second body', edited(lines, 4, /}\n/, ',"body":"eve"}\n'), 4, 'not in the form'],
    ['an edited body', edited(lines, 4, 'é', 'e'), 4, 'a body other than'],
    [
      "another record's body",
      edited(lines, 4, /,"salt".*/, /,"salt".*/.exec(lines[1]!)![0]),
      4,
      'a body other than',
    ],
    [
      'a body where there was none',
      edited(lines, 2, /}\n/, ',"salt":"a","body":"x"}\n'),
      2,
      'a body other than',
    ],
    ['the first body removed', edited(lines, 1, /,"salt".*/, '}'), 1, 'body removed'],
    ['a later body removed', edited(lines, 4, /,"salt".*/, '}'), 4, 'body removed'],
    ['a stripped signature', edited(lines, 4, /,"signature":"[^"]+"/, ''), 4, 'a body other than'],
    ['a removal', lines.toSpliced(4, 1), 4, 'missing or out of order'],
    ['a removal, renumbered', renumbered(0, 1, 2, 3, 5, 6, 7), 4, 'renumbered'],
    ['a swap, renumbered', renumbered(0, 1, 5, 3, 4, 2, 6, 7), 2, 'renumbered'],
    ['a repeat', lines.toSpliced(2, 0, lines[1]!), 2, 'missing or out of order'],
    ['a lost end', lines.slice(0, 5), 5, 'cut short'],
    ['half a line', [...lines.slice(0, 5), lines[5]!.slice(0, 30)], 5, 'not in the form'],
    ['lost records before the checkpoint', lines.toSpliced(6, 2), 6, 'covers 8'],
    [
      'a record past the checkpoint',
      lines.toSpliced(8, 0, log.line(8, undefined, log.records[2])),
      8,
      'past the checkpoint',
    ],
    ['a line after the checkpoint', [...lines, lines[7]!], 8, 'must be last'],
    ['an edited checkpoint', edited(lines, 8, '\\n8\\n', '\\n7\\n'), 0, 'does not match its text'],
    ['an edit with its leaf_check redone', forged(5, 'cat', 'eve'), 2, 'up to 6 was changed'],
    ['the same after the last inner checkpoint', forged(7, 'failed', 'completed'), 6, 'up to 7 was changed'],
    ['nothing', [], 0, 'cut short'],
  ])('names the record for %s', async (_, file, index, reason) => {
    await expect(verify(file, { signatures: false })).rejects.toMatchObject(rejection(index, reason));
  });

  it('must extend an earlier checkpoint', async () => {
    await expect(verify(lines, { since: log.head(3) })).resolves.toMatchObject({ records: 8 });
    await expect(verify(lines, { since: rekeyed().head() })).rejects.toThrow('history was rewritten');
    await expect(verify(registered().export(), { since: log.head() })).rejects.toMatchObject(
      rejection(1, 'already covered 8'),
    );
  });

  it('gives up on an endless line', async () => {
    await expect(verify(['x'.repeat(MAX_LINE_LENGTH), 'x'])).rejects.toThrow('A line is longer');
  });
});

describe("senders' signatures", () => {
  const approval = { type: 'approval.approved', agent: 'bob', by: 'ann', approval_id: 'a1' };
  const verdict = { type: 'contract.verified', agent: 'bob', by: 'ann', result: 'pass' };
  const LATER = '2030-01-01T00:01:00.000Z';

  it.each<[string, Log]>([
    ['a verdict in capitals', registered().signed(verdict, { result: ' PASS' }, first)],
    ['the key of the time', rekeyed().message('m', second)],
    ["an approver's", registered().signed(approval, { approval_id: 'a1' }, first, LATER)],
    ['an approval that raced a change of key', rekeyed().signed(approval, { approval_id: 'a1' }, first)],
  ])('accepts %s', async (_, honest) => {
    expect(await verify(honest.export())).toMatchObject({ signatures: 1 });
  });

  it.each<[string, Log, number, string]>([
    ["a stranger's key", registered().message('m', second), 1, 'not signed with the key'],
    ['a replaced key', rekeyed().message('m', first), 2, 'not signed with the key'],
    [
      'an approval with a key long replaced',
      rekeyed().signed(approval, {}, first, LATER),
      2,
      'not signed with the key',
    ],
    ['a sender never registered', new Log().message('m', first), 0, 'not signed with the key'],
    ['a signature moved to another message', registered().message('m', first, { id: 'n' }), 1, 'another id'],
    [
      'one moved to another approval',
      registered().signed(approval, { approval_id: 'a2' }, first),
      1,
      'another approval_id',
    ],
    ['an approval that its approver never signed', registered().signed(approval, {}), 1, 'had to sign'],
    ['an approval with no body at all', registered().add(approval), 1, 'had to sign'],
    ['a verdict turned round', registered().signed(verdict, { result: 'fail' }, first), 1, 'another result'],
    ['no signature from a sender with a key', registered().message('m'), 1, 'had to sign'],
    [
      'a signature only claimed',
      registered().message('m', undefined, { auth: 'signature' }),
      1,
      'had to sign',
    ],
  ])('refuses %s, though the log signed it', async (_, dishonest, index, reason) => {
    await expect(verify(dishonest.export(), { signatures: false })).resolves.toBeDefined();
    await expect(verify(dishonest.export())).rejects.toMatchObject(rejection(index, reason));
  });
});

describe('a bundle', () => {
  it('verifies', async () => {
    expect(await verify(await log.bundle(0, 4, 5))).toMatchObject({
      subject: 'task t',
      size: 8,
      records: 3,
      signatures: 1,
    });
  });

  it('names what was removed, added or changed', async () => {
    const [bundle, other] = [await log.bundle(0, 4, 5), await log.bundle(2)];
    const cases: [string[], number, string][] = [
      [bundle.toSpliced(1, 1), 4, 'was removed'],
      [bundle.toSpliced(2, 1), 5, 'was removed'],
      [bundle.slice(3), 0, 'was removed'],
      [bundle.toSpliced(1, 0, other[0]!), 2, 'was added'],
      [bundle.toSpliced(1, 2, bundle[2]!, bundle[1]!), 4, 'out of order'],
      [edited(bundle, 2, 'cat', 'eve'), 5, 'was edited'],
      [edited(bundle, 2, /\["[^"]+"/, `["${hashLeaf('')}"`), 5, 'its proof was changed'],
    ];
    for (const [file, index, reason] of cases)
      await expect(verify(file)).rejects.toMatchObject(rejection(index, reason));
    await expect(verify(bundle.with(3, lines[8]!))).rejects.toThrow('list of contents');
  });
});

it('fails on any random edit, and in an export names the record of the line', async () => {
  const noise = fc.string({ unit: fc.constantFrom(...'"\\,:{}[]=+/0aZé\0'), maxLength: 3 });
  for (const file of [lines, await log.bundle(0, 4, 5)]) {
    const property = fc.asyncProperty(
      fc.nat(file.length - 1),
      fc.nat(9999),
      fc.nat(3),
      noise,
      async (line, place, cut, text) => {
        const old = file[line]!.trimEnd();
        const at = place % old.length;
        const changed = old.slice(0, at) + text + old.slice(at + cut);
        // `\/` is JSON's other way to write a slash.
        fc.pre(changed.replaceAll('\\/', '/') !== old);
        const error = await verify(file.with(line, `${changed}\n`)).catch((thrown) => thrown);
        const isRecord = file === lines && line < 8;
        expect(error).toBeInstanceOf(isRecord ? BadRecord : VerificationError);
        if (isRecord) expect(error.index).toBe(line);
      },
    );
    await fc.assert(property, { seed: 1, numRuns: 1500 });
  }
});
