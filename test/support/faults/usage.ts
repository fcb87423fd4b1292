// The ways in which a usage source fails.
import type { ServerResponse } from 'node:http';
import type { AgentReading, AgentReply } from '../../../src/api/agent.ts';

type Send = (reply: AgentReply, response: ServerResponse) => void;

const honest: Send = (reply, response) => response.end(JSON.stringify(reply));

/** A reply in the right format, with each reading changed. */
function spoiled(spoil: (reading: AgentReading) => AgentReading): Send {
  return (reply, response) => {
    for (const [uid, { total, containers }] of Object.entries(reply.pods)) {
      const each = Object.entries(containers).map(([id, readings]) => [id, readings.map(spoil)]);
      reply.pods[uid] = { total: total.map(spoil), containers: Object.fromEntries(each) };
    }
    honest(reply, response);
  };
}

const RUBBISH: Send[] = [
  (_reply, response) => response.end('<html>Sign in</html>'),
  (reply, response) => response.end(JSON.stringify(reply).slice(0, -9)),
  (_reply, response) => response.end('{"now":null,"pods":[1],"status":"success","data":{"result":7}}'),
  spoiled(([tick, window]) => [tick, window, 1e12, 1e18, 1e18, 0]),
  spoiled(([tick, window]) => [tick, window, -500, -1, 0, -3]),
  spoiled(([tick, window]) => [tick + 86_400_000, window, 7000, 3e9, 3e9, 0]),
  spoiled(([tick]) => [tick, -1000, 7000, 3e9, 3e9, 0]),
];

let rubbishSent = 0;

export const SOURCE_STATES = {
  up: honest,
  down: (_reply, response) => response.destroy(),
  // Some answers come late, and some after the caller has given up.
  slow: (reply, response) => setTimeout(() => honest(reply, response), reply.now.tick % 2000 ? 3000 : 12_000).unref(),
  rubbish: (reply, response) => RUBBISH[rubbishSent++ % RUBBISH.length](reply, response),
} satisfies Record<string, Send>;

export type SourceState = keyof typeof SOURCE_STATES;
