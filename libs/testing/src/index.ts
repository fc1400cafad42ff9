/**
 * Deciders on one log in memory, with no server. Import them from '#testing'.
 *
 *   const given = scenarios([policy], { settings: { rateLimit: 2 } });
 *   given(registered('lead'), registered('dev'))
 *     .after(call('lead', 'send', hello), elapse(1000))
 *     .when(call('dev', 'send', reply))
 *     .thenEvents({ type: 'message.accepted', … });    // or .thenRefused(code), .thenReply(…), .thenTypes(…)
 *
 *   const bus = new InMemoryBus([policy, router]).given(registered('lead'));
 *   bus.call('lead', 'send', hello);                 // the reply, or it throws the refusal
 *   bus.advance(30_000);                             // the events of the timers that came due
 *   await bus.query('lead', 'getMessage', { ref });
 *
 *   await checkHistories([policy], { setUp: (bus) => …, step: (bus, random) => … });
 */
export * from './in-memory-bus';
export * from './sample-events';
export * from './histories';
export * from './output-check';
export * from './permission-matrix';
export * from './scenario';
export * from './seeded-random';
