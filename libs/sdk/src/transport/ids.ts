import { randomText } from '#util/random';

/** 96 random bits, in less than half of a UUID's length: such names are in most records of the log. */
export const randomId = (): string => randomText(12, 'base64url');
