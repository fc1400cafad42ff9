// The package has types from 1.6, but that version crashes Node 20 as it loads.
declare module 'fs-native-extensions' {
  /** Takes an exclusive lock on an open file, unless somebody else has it. */
  export function tryLock(fd: number): boolean;
  export function waitForLock(fd: number): Promise<void>;
}
