import { styleText } from 'node:util';
import { monotonicSeconds } from '../../kube/time.ts';
import { printable } from '../../report/terminal.ts';

export type Colour = 'green' | 'red' | 'yellow' | 'dim';

/** CI systems end a step that stays silent for long. */
const HEARTBEAT_SECONDS = 60;
const CLEAR_LINE = '\r\u001B[K';
/** GitHub Actions, Azure Pipelines and TeamCity obey these anywhere in a line of a step's output. */
const CI_COMMAND = /##(?=\w{0,16}\[)/g;

/** Lines that stay and, on a terminal, one line of progress below them. */
export class Screen {
  private readonly stream: NodeJS.WriteStream;
  private readonly isLive: boolean;
  private progress = '';
  private printedSeconds = monotonicSeconds();

  constructor(stream: NodeJS.WriteStream) {
    this.stream = stream;
    this.isLive = stream.isTTY && process.env.TERM !== 'dumb';
  }

  /** The text must not start with words from the cluster: `::` there is a command to GitHub Actions. */
  print(text: string, colour?: Colour): void {
    const line = text.split('\t').map(printable).join('\t').replace(CI_COMMAND, '# #');
    const coloured = colour && this.isLive && this.stream.hasColors() ? styleText(colour, line) : line;
    this.stream.write(this.isLive ? `${CLEAR_LINE}${coloured}\n${this.progress}` : `${line}\n`);
    this.printedSeconds = monotonicSeconds();
  }

  /** Off a terminal, it is printed only if it is `news` or nothing else has been for a while. */
  showProgress(text: string, news = false): void {
    if (this.isLive) {
      this.progress = printable(text).slice(0, (this.stream.columns || 80) - 1);
      this.stream.write(CLEAR_LINE + this.progress);
    } else if (news || monotonicSeconds() - this.printedSeconds >= HEARTBEAT_SECONDS) this.print(text);
  }

  endProgress(): void {
    if (this.isLive) this.showProgress('');
  }
}
