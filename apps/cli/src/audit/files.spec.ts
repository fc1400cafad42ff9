import { readNote } from './files';

const NOTE = 'origin\n3\nroot\n\n— origin signature\n';

it.each([
  ['CRLF', NOTE.replaceAll('\n', '\r\n')],
  ['spaces at the ends of its lines', NOTE.replaceAll('\n', '  \n')],
  ['no last line feed', NOTE.trimEnd()],
])('reads a checkpoint with %s as it was signed', (_form, text) => expect(readNote(text)).toBe(NOTE));
