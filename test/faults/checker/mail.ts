import type { History, Sent } from '../history';
import { groupBy, type Violation } from './findings';
import type { LogRecord } from './log';

/** The sends that the bus owes a delivery. A PubAck for a sound message is such a promise too. */
const promised = ({ sent }: History): Sent[] =>
  sent.filter(({ outcome, intent }) => outcome === 'accepted' || (outcome === 'stored' && intent === 'new'));

const recipientsOf = ({ channels }: History, { to }: Sent): string[] => channels[to] ?? [to];

export function undelivered(history: History): { mark: string; to: string }[] {
  const arrived = new Set(history.arrivals.map(({ recipient, mark }) => `${recipient} ${mark}`));
  return promised(history)
    .flatMap((sent) => recipientsOf(history, sent).map((to) => ({ to, mark: sent.mark })))
    .filter(({ to, mark }) => !arrived.has(`${to} ${mark}`));
}

function markOf({ type, body = '{}' }: LogRecord): string | undefined {
  if (type !== 'message.accepted') return undefined;
  const message = JSON.parse(body) as Partial<Record<'body' | 'context', { mark?: string }>>;
  return (message.body ?? message.context)?.mark;
}

export function* checkMail(history: History, records: LogRecord[]): Generator<Violation> {
  const sends = groupBy(history.sent, ({ mark }) => mark);
  const arrivals = groupBy(history.arrivals, ({ mark }) => mark);
  const logged = groupBy(records, markOf);

  for (const { mark, to } of undelivered(history)) yield ['lost', `${mark} never reached ${to}.`];
  for (const { mark } of promised(history))
    if (!logged.has(mark)) yield ['log-incomplete', `${mark} was accepted, and is not in the log.`];

  for (const mark of new Set([...arrivals.keys(), ...logged.keys()])) {
    const [tries = [], copies = [], entries = []] = [sends.get(mark), arrivals.get(mark), logged.get(mark)];
    const [first] = tries;
    if (
      !first ||
      copies.some(
        ({ sender, recipient }) =>
          sender !== first.sender || !recipientsOf(history, first).includes(recipient),
      )
    ) {
      yield ['invented', `${mark} was not sent as it arrived.`];
      continue;
    }
    if (tries.every(({ outcome }) => outcome === 'refused'))
      yield ['refused-but-kept', `${mark} was refused with ${first.code}, and was kept.`];
    const refs = new Set([...tries, ...copies, ...entries].flatMap(({ ref }) => ref ?? []));
    if (refs.size > 1 || entries.length > 1)
      yield ['accepted-twice', `${mark} is ${[...refs].join(' and ')}.`];
    for (const own of groupBy(copies, ({ recipient }) => recipient).values())
      if (own.slice(0, -1).some(({ acked }) => acked))
        yield ['back-after-ack', `${mark} came again after its ack.`];
  }

  for (const [name, tries] of groupBy(history.sent, ({ sender, id }) => `${id} of ${sender}`)) {
    const kept = new Set(
      tries.map(({ mark }) => mark).filter((mark) => arrivals.has(mark) || logged.has(mark)),
    );
    if (kept.size > 1) yield ['accepted-twice', `The id ${name} names ${[...kept].join(' and ')}.`];
  }
  yield* checkOrder(history);
}

/** Redelivery is allowed, but a message must first arrive after all that its sender sent there earlier. */
function* checkOrder({ sent, arrivals }: History): Generator<Violation> {
  const places = new Map(
    sent.flatMap(({ mark, intent }, place) => (intent === 'new' ? [[mark, place]] : [])),
  );
  for (const [lane, mail] of groupBy(arrivals, ({ sender, recipient }) => `${sender} to ${recipient}`)) {
    let latest = { mark: '', place: -1 };
    for (const mark of new Set(mail.map((arrival) => arrival.mark))) {
      const place = places.get(mark);
      if (place === undefined) continue;
      if (place < latest.place) yield ['reordered', `From ${lane}, ${mark} came after ${latest.mark}.`];
      else latest = { mark, place };
    }
  }
}
