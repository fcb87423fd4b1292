import type { PlannerSettings } from '../../api/settings/planner.ts';
import { shardSeconds, type ShardFit } from '../../profile/shards.ts';
import { Booking } from '../booking.ts';
import type { Demand } from '../demand.ts';
import { type Capacity, Timeline } from '../timeline.ts';
import { Occupancy } from './occupancy.ts';
import type { Machine, Shape } from './problem.ts';

/** More shards have stopped paying once all the rest would save less than this share of the time. */
const WORTHWHILE_SHARE = 0.05;
const FOR_GOOD_SECONDS = 1e8;

/** A machine, and the least CPU that a shard takes of it. */
export interface Berth {
  machine: Machine;
  leastCores: number;
}

/** The cores that each shard takes, going by how many the engine would start together on an empty node. */
export function coresPerShard(demand: Demand, node: Capacity, settings: PlannerSettings, most: number): number {
  const timeline = new Timeline(node, settings);
  for (let count = 0; count < most; count++) {
    const booking = new Booking(String(count), demand, 'held', 0);
    const fit = timeline.check(booking, 0);
    if (typeof fit === 'string') return fit === 'Cpu' ? node.allocatable.cpuCores / (count + 1 - 1e-3) : 0;
    timeline.add(booking);
  }
  return 0;
}

/** When a first, a second and a further shard could start, if each stayed for good. At most `most` of them. */
export function openingsOf(berths: readonly Berth[], shard: Shape, readySeconds: number, most: number): number[] {
  const openings: number[] = [];
  let atOnce = 0;
  for (const { machine, leastCores } of berths) {
    // Shards start together and do alike, so their peaks coincide.
    const stay: Shape = { ...shard, edges: [0, FOR_GOOD_SECONDS], cores: [Math.max(leastCores, ...shard.cores)] };
    const occupancy = new Occupancy(machine);
    for (let count = 0; count < most && atOnce < most; count++) {
      const startSeconds = occupancy.earliest(stay, readySeconds, FOR_GOOD_SECONDS);
      if (startSeconds === Infinity) break;
      occupancy.add(stay, startSeconds);
      openings.push(startSeconds - readySeconds);
      if (startSeconds === readySeconds) atOnce++;
    }
    if (atOnce >= most) break;
  }
  return openings.sort((a, b) => a - b).slice(0, most);
}

/** The fewest shards that end nearly as soon as any number would. `lastShards` is the count of the test's last run. */
export function chooseShards(fit: ShardFit, openings: readonly number[], lastShards?: number): number {
  const endSeconds = openings.map((opening, index) => opening + shardSeconds(fit, index + 1));
  const soonest = Math.min(...endSeconds);
  const shards = Math.max(1, endSeconds.findIndex((seconds) => seconds <= soonest * (1 + WORTHWHILE_SHARE)) + 1);
  // Set-up is told from divisible work only by runs at two counts.
  return !fit.measured && shards === lastShards ? Math.ceil(shards / 2) : shards;
}
