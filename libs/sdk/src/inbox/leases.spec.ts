import { Leases } from './leases';

beforeEach(() => jest.useFakeTimers());
afterEach(() => jest.useRealTimers());

it('holds acks back while it is alone, and not while another instance may be waiting behind them', async () => {
  const acked: string[] = [];
  const call: any = async (_operation, { receipts }) => acked.push(...receipts);
  const leases = new Leases(call, call);
  const msToAck = async (ref: string, shared?: true) => {
    leases.ack(leases.admit({ delivery: { ref, receipt: ref, shared } } as any)!);
    const start = Date.now();
    await jest.runAllTimersAsync();
    expect(acked.at(-1)).toBe(ref);
    return Date.now() - start;
  };
  expect([await msToAck('a'), await msToAck('b')]).toEqual([20, 200]);
  expect([await msToAck('c', true), await msToAck('d')]).toEqual([0, 0]);
  jest.advanceTimersByTime(10_000);
  expect([await msToAck('e'), await msToAck('f')]).toEqual([20, 200]);
});
