import { RemitError } from '#protocol/errors';

/** The bus writes its errors for API callers. This rewrites them for a person at a form. */

const UNITS: Record<string, string> = { string: ' characters', array: ' entries' };
const SIZE = /is too (big|small): expected (\w+) to (?:have|be) [<>](=?)(-?[\d.]+).*/;
/** A sentence of advice that only a program can follow. */
const FOR_PROGRAMS = /\/api\/v1|\b(GET|POST|PUT|PATCH|DELETE) \/|same id|\bREMIT_[A-Z_]+/;

function problemInWords(problem: string): string {
  const [, size, type = '', inclusive, bound] = SIZE.exec(problem) ?? [];
  if (!size)
    return problem.replace(
      /must be of type (int|number).*/,
      (_, type) => `must be a ${type === 'int' ? 'whole ' : ''}number`,
    );
  const comparison = size === 'big' ? ['less than', 'at most'] : ['more than', 'at least'];
  const unit = UNITS[type] ?? '';
  return `must ${unit ? 'have' : 'be'} ${comparison[inclusive ? 1 : 0]} ${Number(bound).toLocaleString('en')}${unit}`;
}

/** `labels` has the label of each of the form's fields, by the field's name in the operation. */
export function explain(error: Error, labels: Record<string, string> = {}): string {
  if (!(error instanceof RemitError)) return error.message;
  if (error.code.startsWith('INVALID_') && error.details?.length) {
    const problems = error.details.map(({ field, message }) => {
      if (!field || !message.startsWith(`${field} `)) return message;
      const path = field.split('.').reverse();
      const name = path.find((part) => Object.hasOwn(labels, part));
      const label = name
        ? `“${labels[name]}”`
        : `The ${path.find((part) => /\D/.test(part))?.replaceAll('_', ' ')}`;
      const entry = /^\d+$/.test(path[0]!) ? `, entry ${Number(path[0]) + 1},` : '';
      return `${label}${entry} ${problemInWords(message.slice(field.length + 1))}.`;
    });
    return problems.join(' ');
  }
  const [cause, ...advice] = error.message.split(/(?<=\.) (?=[A-Z])/);
  return [cause, ...advice.filter((sentence) => !FOR_PROGRAMS.test(sentence))].join(' ');
}
