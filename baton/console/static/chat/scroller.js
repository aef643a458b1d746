// Keeps the newest text in view, unless the reader has scrolled away from it.

const NEAR_PX = 40;

export class Scroller {
  atEnd = true;
  #node = null;
  #top = 0;
  #heldFromEnd = null;

  toEnd() {
    this.atEnd = true;
  }

  /** Earlier turns are about to be drawn above: keep what is being read where it is. */
  hold() {
    this.#heldFromEnd = this.#node.scrollHeight - this.#node.scrollTop;
    this.atEnd = false;
  }

  get props() {
    return {
      onscroll: ({ target }) => {
        const near = target.scrollHeight - target.scrollTop - target.clientHeight < NEAR_PX;
        // Text that grows also moves the end away, so only a move upwards counts as leaving.
        this.atEnd = near || (this.atEnd && target.scrollTop >= this.#top);
        this.#top = target.scrollTop;
      },
      // What is being unfolded should open downwards, from under the pointer.
      onclick: ({ target }) => target.closest("summary") && (this.atEnd = false),
      drawn: (node) => {
        this.#node = node;
        if (this.#heldFromEnd !== null) node.scrollTop = node.scrollHeight - this.#heldFromEnd;
        else if (this.atEnd) node.scrollTop = node.scrollHeight;
        else this.atEnd = node.scrollHeight <= node.clientHeight;
        this.#heldFromEnd = null;
      },
    };
  }
}
