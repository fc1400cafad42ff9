import { type Outcome, parseJson, stringifyJson } from '#protocol';

/** A result that is JSON text already. Deliveries stay text, so that a sender's bytes arrive unchanged. */
export class RawJson {
  constructor(readonly text: string) {}
}

export const resultText = (result: unknown): string =>
  result instanceof RawJson ? result.text : stringifyJson(result);

export const resultValue = (result: unknown): unknown =>
  result instanceof RawJson ? parseJson(result.text) : result;

/** HTTP's body, which is NATS's reply too. */
export const bodyText = (outcome: Outcome): string =>
  outcome.error ? stringifyJson(outcome) : resultText(outcome.result);
