// Runs one operation on the element `this`. It runs apart from the page's scripts, which cannot change what it calls.
// A string that it throws is a message for the model.
function (operation, value) {
  const element = this;
  const control = element instanceof HTMLLabelElement && element.control || element;
  const announce = () => ["input", "change"].forEach((type) => control.dispatchEvent(new Event(type, { bubbles: true, composed: true })));
  const usable = () => {
    if (control.matches(":disabled")) throw "the element is disabled";
  };
  const within = (inner, outer) => {
    for (let at = inner; at; at = at.assignedSlot ?? at.parentNode ?? at.host) if (at === outer) return true;
    return false;
  };
  const visibleBox = (target) => [...target.getClientRects()].find((r) => r.width > 1 && r.height > 1);
  const nextPaint = () => new Promise((done) => {
    requestAnimationFrame(() => requestAnimationFrame(done));
    setTimeout(done, 300);
  });

  const operations = {
    describe: () => ({ origin: self.origin, url: location.href, tag: control.localName, type: control.type, checked: control.checked ?? control.ariaChecked === "true",
      role: control.role, connected: element.isConnected }),

    // point scrolls to the element and finds a place where a click would reach it.
    async point() {
      if (value === "click") usable();
      const targets = [element, ...element.labels ?? [], ...element.children].filter(visibleBox);
      if (!targets.length) throw "the element is not visible";
      let cover;
      for (const block of ["nearest", "center", "end", "start"]) {
        targets[0].scrollIntoView({ block, inline: "nearest", behavior: "instant" });
        await nextPaint();
        for (const target of targets.slice(0, 3)) {
          const r = visibleBox(target);
          if (!r) continue;
          const x = (Math.max(r.left, 0) + Math.min(r.right, innerWidth)) / 2, y = (Math.max(r.top, 0) + Math.min(r.bottom, innerHeight)) / 2;
          const hit = element.getRootNode().elementFromPoint(x, y);
          if (within(hit, target) || hit && hit.closest("label")?.control === element || hit && hit === element.getRootNode().host ||
            hit && within(hit, element.getRootNode().host) && element.querySelector("slot")) return { x, y };
          cover ??= hit;
        }
      }
      if (!cover) throw "the element is outside the page's visible area";
      throw `the element is covered by <${cover.localName}> "${cover.textContent.trim().slice(0, 80)}"; close that first`;
    },

    async scroll() {
      element.scrollIntoView({ block: "center", inline: "nearest", behavior: "instant" });
      await nextPaint();
    },

    // fill inserts the text into this very document, so that a frame which grabs the focus gets none of it.
    fill() {
      usable();
      const field = control instanceof HTMLInputElement || control instanceof HTMLTextAreaElement;
      if (!field && !control.isContentEditable || /^(checkbox|radio|file|button|submit|reset|image)$/.test(control.type)) throw "the element takes no text";
      if (control.readOnly) throw "the field is read-only";
      control.focus();
      const formats = { date: "2026-03-15", time: "14:30", "datetime-local": "2026-03-15T14:30", month: "2026-03", week: "2026-W11", color: "#336699", range: "50", number: "12.5" };
      if (control.type in formats) {
        const trial = control.cloneNode();
        trial.value = value;
        if (value && trial.value.toLowerCase() !== value.toLowerCase()) throw `the field needs a value like ${formats[control.type]}`;
        if (control.type !== "number") return void (control.value = value, announce());
      }
      if (!within(control.getRootNode().activeElement, control) && !within(control, control.getRootNode().activeElement) ||
        field && control.getRootNode().activeElement !== control) throw "the field cannot be focused; it may be hidden or behind a dialog";
      if (field && control.maxLength >= 0 && value.length > control.maxLength) throw `the field takes at most ${control.maxLength} characters`;
      if (field) control.select();
      else getSelection().selectAllChildren(control);
      document.execCommand(value ? "insertText" : "delete", false, value);
    },

    select() {
      usable();
      if (!(control instanceof HTMLSelectElement)) throw "the element is no <select>; click it, and then click an option";
      const options = [...control.options].filter((option) => !option.matches(":disabled"));
      const plain = (text) => text.trim().replace(/\s+/g, " ").toLowerCase();
      const chosen = value.map((wanted) => {
        const option = options.find((o) => plain(o.label) === plain(wanted)) ?? options.find((o) => o.value === wanted);
        if (!option) throw `there is no option "${wanted}"; there are: ${options.map((o) => o.label).join(", ")}`;
        return option;
      });
      if (chosen.length > 1 && !control.multiple) throw "only one option can be chosen";
      control.selectedIndex = -1;
      chosen.forEach((option) => option.selected = true);
      announce();
    },

    // invalidFields lists what keeps the browser from sending the form on a "click" on the element, or on "Enter" in it.
    invalidFields() {
      const sends = /^(submit|image)$/.test(control.type) || value === "Enter" && control instanceof HTMLInputElement;
      if (!sends || !control.form || control.form.noValidate || control.formNoValidate) return [];
      return [...control.getRootNode().querySelectorAll("input, select, textarea")]
        .filter((field) => field.form === control.form && field.willValidate && !field.validity.valid).slice(0, 10)
        .map((field) => `${(field.ariaLabel || field.labels[0]?.textContent || field.placeholder || field.name).trim().slice(0, 80)}: ${field.validationMessage.slice(0, 200)}`);
    },

    download: () => Object.assign(document.createElementNS("http://www.w3.org/1999/xhtml", "a"), { href: location.href, download: "" }).click(),
    focus: () => control.focus(),
    accepts() {
      usable();
      if (value > 1 && !control.multiple) throw "the field takes only one file";
    },

    // asBody returns a script as the body of a function. Since that body compiles alone, it cannot break out of one.
    asBody() {
      try {
        const body = `return (\n${value.replace(/[;\s]+$/, "")}\n)`;
        return Function(body) && body;
      } catch {
        return Function(value) && value;
      }
    },
    passwords() {
      const search = (root) => [...root.querySelectorAll("*")].flatMap((e) => e.shadowRoot ? search(e.shadowRoot) : e.type === "password" ? [e.value] : []);
      return search(document);
    },
    matches: () => !!document.querySelector(value)?.checkVisibility(),
  };
  if (operation !== "describe" && !element.isConnected) throw "the element is no longer on the page; take a new snapshot";
  return operations[operation]();
}
