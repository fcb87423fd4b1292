import { readFileSync } from 'node:fs';

const PATH = new URL('../../package.json', import.meta.url);

export const PACKAGE = JSON.parse(readFileSync(PATH, 'utf8')) as { version: string };
