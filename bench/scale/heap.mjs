// Loaded with --expose-gc --import, it makes a process print its live heap on SIGUSR2.
process.on('SIGUSR2', () => {
  globalThis.gc();
  console.log(`live heap: ${process.memoryUsage().heapUsed}`);
});
