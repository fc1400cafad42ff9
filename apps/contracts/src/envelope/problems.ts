import { type ErrorDetail, type RejectionCode, RemitError, shorten } from '#protocol';

const MAX_PROBLEMS = 50;
const SHOWN_IN_MESSAGE = 5;
const FIELD_LENGTH = 200;

/** Gathers all that is wrong with a contract, so that one round of repairs is enough. */
export class Problems {
  readonly details: ErrorDetail[] = [];

  /** `problem` continues the field's name, and ends with the repair. */
  add(code: RejectionCode, path: string, problem: string): undefined {
    const field = shorten(path, FIELD_LENGTH);
    if (this.details.length < MAX_PROBLEMS)
      this.details.push({ code, field, message: `${field} ${problem}` });
  }

  throwIfAny(): void {
    const { details } = this;
    if (details.length === 0) return;
    const shown = details.slice(0, SHOWN_IN_MESSAGE).map(({ message }) => message);
    if (details.length > shown.length) shown.push(`and ${details.length - shown.length} more`);
    const message = `The contract is unchanged; repair it without redoing the work: ${shown.join('; ')}.`;
    throw new RemitError('CONTRACT_REJECTED', message, { details });
  }
}
