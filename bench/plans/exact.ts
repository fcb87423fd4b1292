// An exact solver that shares no code with the plan search: it tries every node and every whole start for every test.

export interface ExactTest {
  /** Indexes of earlier tests. */
  needs: number[];
  /** In each step of time. */
  cores: number[];
  requestCores: number;
}

/** The fewest steps in which the tests can run on identical nodes. */
export function optimumSteps(tests: ExactTest[], nodes: number, capacity: number): number {
  const tails = tests.map(() => 0);
  for (let index = tests.length - 1; index >= 0; index--) {
    tails[index]! += tests[index]!.cores.length;
    for (const need of tests[index]!.needs) tails[need] = Math.max(tails[need]!, tails[index]!);
  }

  function fitsIn(steps: number): boolean {
    const used = Array.from({ length: nodes }, () => new Float64Array(steps));
    const requested = Array.from({ length: nodes }, () => new Float64Array(steps));
    const ends: number[] = [];
    const place = (index: number, nodesInUse: number): boolean => {
      if (index === tests.length) return true;
      const { needs, cores, requestCores } = tests[index]!;
      for (let start = Math.max(0, ...needs.map((need) => ends[need]!)); start + tails[index]! <= steps; start++) {
        for (let node = 0; node < Math.min(nodes, nodesInUse + 1); node++) {
          const [use, request] = [used[node]!, requested[node]!];
          const over = (amount: number, step: number) =>
            use[start + step]! + amount > capacity || request[start + step]! + requestCores > capacity + 1e-6;
          if (cores.some(over)) continue;
          const book = (sign: number) =>
            cores.forEach((amount, step) => {
              use[start + step]! += sign * amount;
              request[start + step]! += sign * requestCores;
            });
          book(1);
          ends[index] = start + cores.length;
          if (place(index + 1, Math.max(nodesInUse, node + 1))) return true;
          book(-1);
        }
      }
      return false;
    };
    return place(0, 0);
  }

  let steps = Math.max(...tails);
  while (!fitsIn(steps)) steps++;
  return steps;
}
