import type { Spend } from '#domain';
import type { UsageReport, UsageTotal } from '#protocol';

const NANO = 1e9;

export const NO_SPEND: Spend = { nano_usd: 0, tokens: 0 };

export const toNano = (usd: number): number => Math.round(usd * NANO);
export const toUsd = (nano_usd: number): number => nano_usd / NANO;

export const spendOf = ({ usd = 0, input_tokens = 0, output_tokens = 0 }: UsageReport): Spend => ({
  nano_usd: toNano(usd),
  tokens: input_tokens + output_tokens,
});

export const addSpend = (a: Spend = NO_SPEND, b: Spend): Spend => ({
  nano_usd: a.nano_usd + b.nano_usd,
  tokens: a.tokens + b.tokens,
});

export const totalOf = ({ nano_usd, tokens }: Spend = NO_SPEND): UsageTotal => ({
  usd: toUsd(nano_usd),
  tokens,
});
