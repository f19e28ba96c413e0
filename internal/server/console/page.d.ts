/** What an element may hold. Strings become text, and nothing else. */
type Child = Node | string | false | null | undefined | Child[];

/** One screen of the console. */
interface Page {
  title: string;
  node: HTMLElement;
  /** Called once the page is shown, and whenever what it shows may have changed. */
  refresh?(): void;
}
