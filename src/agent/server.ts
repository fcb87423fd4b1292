import { readFileSync } from 'node:fs';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { createServer, type Server } from 'node:https';
import { join } from 'node:path';
import type { TLSSocket } from 'node:tls';
import { AGENT_PATH, type AgentReply, type AgentRequest } from '../api/agent.ts';
import { COMPONENTS } from '../api/installation.ts';

/** Room for about 5,000 pods. */
const MAX_REQUEST_BYTES = 256 * 1024;
const KEEP_ALIVE_MILLISECONDS = 90_000;

/** Answers nobody until `certificateLoader` has given it certificates. */
export function createAgentServer(answer: (request: AgentRequest) => AgentReply): Server {
  const options = { requestCert: true, rejectUnauthorized: true, ca: [], minVersion: 'TLSv1.3' as const };
  return createServer({ ...options, keepAliveTimeout: KEEP_ALIVE_MILLISECONDS }, (request, response) => {
    const refusal = refusalOf(request);
    if (refusal) return refuse(response, ...refusal);
    let body = '';
    request.setEncoding('utf8').on('data', (chunk: string) => (body += chunk));
    request.on('end', () => {
      const asked = parseRequest(body);
      if (!asked) return refuse(response, 400, 'the body must be {"node": TICK, "pods": {UID: TICK}}');
      response.setHeader('content-type', 'application/json').end(JSON.stringify(answer(asked)));
    });
  });
}

/** A function that rereads the mounted Secret, and says whether it had changed. It throws if a file is unusable. */
export function certificateLoader(server: Server, folder: string): () => boolean {
  let loaded = '';
  const read = (file: string): string => {
    const pem = readFileSync(join(folder, file), 'utf8');
    // With an empty `ca`, Node would trust the public authorities.
    if (pem === '') throw new Error(`${join(folder, file)} is empty`);
    return pem;
  };
  return () => {
    const files = { ca: read('ca.crt'), cert: read('tls.crt'), key: read('tls.key') };
    const content = Object.values(files).join();
    if (content === loaded) return false;
    server.setSecureContext({ ...files, minVersion: 'TLSv1.3' });
    loaded = content;
    return true;
  };
}

function refusalOf(request: IncomingMessage): [status: number, message: string] | undefined {
  if (!isOperator(request.socket as TLSSocket)) return [403, `only ${COMPONENTS.operator} may read the agent`];
  if (request.method !== 'POST' || request.url !== AGENT_PATH) return [404, `only POST ${AGENT_PATH} is served`];
  if (!(Number(request.headers['content-length']) <= MAX_REQUEST_BYTES))
    return [413, `the body must have a stated length of at most ${MAX_REQUEST_BYTES} bytes`];
  return undefined;
}

/** The same authority signs the certificates of the scheduler and of the agents, so the name matters. */
function isOperator(socket: TLSSocket): boolean {
  return socket.getPeerX509Certificate()?.subject?.split('\n').includes(`CN=${COMPONENTS.operator}`) ?? false;
}

function refuse(response: ServerResponse, status: number, message: string): void {
  response.writeHead(status, { 'content-type': 'text/plain', connection: 'close' }).end(`${message}\n`);
}

function parseRequest(body: string): AgentRequest | undefined {
  try {
    const request = JSON.parse(body) as AgentRequest;
    return [request.node, ...Object.values(request.pods)].every(Number.isFinite) ? request : undefined;
  } catch {
    return undefined;
  }
}
