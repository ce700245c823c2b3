// What the user has typed into a form and not yet saved. It lasts as long as the browser's tab.

/** The draft of the form that `key` names: `values` has those of its controls that were edited. */
export function draftOf(key) {
  const name = `draft ${key}`;
  const values = JSON.parse(sessionStorage.getItem(name) ?? "{}");
  const store = () => sessionStorage.setItem(name, JSON.stringify(values));
  return {
    values,
    set(control, value) {
      values[control] = value;
      store();
    },
    /** Forgets these values, unless they have been edited again since. */
    forget(saved) {
      for (const [control, value] of Object.entries(saved)) {
        if (values[control] === value) delete values[control];
      }
      store();
    },
  };
}
