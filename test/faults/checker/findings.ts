export type Rule =
  | 'lost'
  | 'reordered'
  | 'refused-but-kept'
  | 'accepted-twice'
  | 'invented'
  | 'back-after-ack'
  | 'closed-twice'
  | 'close-forgotten'
  | 'evidence-lost'
  | 'held-twice'
  | 'started-early'
  | 'wrong-outcome'
  | 'child-repeated'
  | 'overtaken'
  | 'priority-ignored'
  | 'misrouted'
  | 'usage-wrong'
  | 'artifact-changed'
  | 'reserved-twice'
  | 'reserved-unduly'
  | 'not-erased'
  | 'erased-unduly'
  | 'push-unrecorded'
  | 'repeat-unmarked'
  | 'not-trimmed'
  | 'trimmed-unduly'
  | 'archive-broken'
  | 'log-invalid'
  | 'log-forked'
  | 'log-incomplete'
  | 'wrong-answer';

export type Violation = [rule: Rule, detail: string];

export function groupBy<Item>(items: Item[], keyOf: (item: Item) => string | undefined): Map<string, Item[]> {
  const groups = new Map<string, Item[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (key !== undefined && !groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}
