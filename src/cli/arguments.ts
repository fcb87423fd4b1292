// Parsers for commander's options, as in `.option('--nodes <count>', 'how many', countArgument, 4)`.
import { InvalidArgumentError, Option, type Command } from 'commander';
import { parseDuration } from '../api/duration.ts';
import { messageOf } from '../api/errors.ts';
import { parseQuantity } from '../api/quantity.ts';
import { MEBIBYTE } from '../api/resources.ts';

function parseArgument(parse: (text: string) => number, text: string): number {
  try {
    return parse(text);
  } catch (error) {
    throw new InvalidArgumentError(`${messageOf(error)}.`);
  }
}

function demand(value: number, valid: boolean, expectation: string): number {
  if (!valid) throw new InvalidArgumentError(`It must be ${expectation}.`);
  return value;
}

/** Cores above zero, from a quantity such as 500m or 4. */
export function cpuArgument(text: string): number {
  const cores = parseArgument(parseQuantity, text);
  return demand(cores, cores >= 0.001 && cores <= 100_000, 'a number of cores, such as 500m or 4');
}

/** Bytes, from a quantity such as 16Gi. Less than a MiB is a forgotten unit. */
export function memoryArgument(text: string): number {
  const bytes = parseArgument(parseQuantity, text);
  return demand(bytes, bytes >= MEBIBYTE, 'at least 1Mi; give a unit, as in 512Mi or 16Gi');
}

/** Seconds, zero included, from a duration such as 1h30m or a bare number of seconds. */
export function durationArgument(text: string): number {
  return parseArgument(parseDuration, /^\d+(\.\d+)?$/.test(text) ? `${text}s` : text);
}

/** A parser of numbers from `min` to `max`. */
export function numberArgument(min: number, max: number): (text: string) => number {
  return (text) => {
    const value = text.trim() ? Number(text) : NaN;
    return demand(value, value >= min && value <= max, `a number from ${min} to ${max}`);
  };
}

/** A parser of whole numbers from `min` to `max`. */
export function integerArgument(min: number, max: number): (text: string) => number {
  return (text) => {
    const value = /^\d+$/.test(text) ? Number(text) : NaN;
    return demand(value, value >= min && value <= max, `a whole number from ${min} to ${max}`);
  };
}

/** A whole number from one to a million. */
export function countArgument(text: string): number {
  return integerArgument(1, 1_000_000)(text);
}

/** For an option that may be given several times. */
export function repeatedArgument(text: string, earlier: string[] = []): string[] {
  return [...earlier, text];
}

/** The size of each simulated node. */
export function addNodeSizeOptions(command: Command): Command {
  const memory = new Option('--node-memory <quantity>', 'memory of each node').argParser(memoryArgument);
  return command
    .option('--node-cpu <cores>', 'cores of each node', cpuArgument, 8)
    .addOption(memory.default(parseQuantity('16Gi'), '16Gi'));
}

export function choiceOption(flags: string, description: string, choices: readonly string[]): Option {
  return new Option(flags, description).choices(choices);
}
