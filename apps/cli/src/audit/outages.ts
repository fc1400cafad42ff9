import { isTransient, RemitError } from '#protocol/errors';
import { Retrier } from '#sdk/transport/retrier';
import { line } from '../terminal';

/** For commands that run until they are stopped: says that the bus is away, and waits for it. */
export const throughOutages = <Result>(call: () => Promise<Result>): Promise<Result> =>
  new Retrier(Infinity).run((attempt) =>
    call().catch((error: unknown) => {
      if (attempt === 0 && error instanceof RemitError && isTransient(error.code))
        process.stderr.write(`${line(error.message)} Waiting for it.\n`);
      throw error;
    }),
  );
