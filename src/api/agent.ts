// What the operator and the node agent say to each other. It imports no library, so that the agent stays small.

export const AGENT_PATH = '/v1/usage';

/** How long an agent keeps readings, those of pods that are gone included. */
export const AGENT_BUFFER_SECONDS = 120;

/**
 * The readings wanted, each as the last tick already seen, or 0. Ticks are milliseconds on the node's monotonic clock,
 * so they outlive an agent's restart and ignore changes to the time of day.
 */
export interface AgentRequest {
  node: number;
  /** By pod uid. */
  pods: Record<string, number>;
}

/** What a cgroup used up to a tick. A figure that could not be read is null. */
export type AgentReading = [
  tick: number,
  windowMilliseconds: number,
  millicores: number | null,
  workingSetBytes: number | null,
  peakBytes: number | null,
  oomKills: number | null,
];

export interface AgentReply {
  /** The same moment on both of the node's clocks. */
  now: { tick: number; epochMilliseconds: number };
  node: AgentReading[];
  /** By pod uid; containers by the runtime's id. */
  pods: Record<string, { total: AgentReading[]; containers: Record<string, AgentReading[]> }>;
}
