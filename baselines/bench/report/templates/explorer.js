// The question list. Text is only ever appended as text nodes, never parsed as HTML.
const { stores, questions, texts } = JSON.parse(document.getElementById("data").textContent);
const [filters, list, count, more] = ["filters", "list", "count", "more"].map((id) =>
  document.getElementById(id),
);
const PAGE = 25;

function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children.filter((child) => child != null));
  return node;
}

const headline = (outcome) => Object.values(outcome.scores).at(-1);
const scores = (question) => question.outcomes.map(headline).filter((score) => score != null);
const outcomeFilters = {
  all: () => true,
  differ: (question) => new Set(scores(question)).size > 1,
  first: (question) => scores(question).some((score, _, all) => score > all[0]),
  missed: (question) => Math.max(...scores(question)) === 0,
  failed: (question) => question.outcomes.some((outcome) => outcome.error),
};

function mark(outcome, store) {
  const score = headline(outcome);
  const text = outcome.error ? element("b", "error", "fail") : (score?.toFixed(2) ?? "-");
  const node = element("span", `mark series-${store % 8}`, text);
  node.title = stores[store];
  node.style.setProperty("--share", score ?? 0);
  return node;
}

function item(label, text, isEvidence) {
  const className = isEvidence ? "item evidence" : "item";
  return element("p", className, element("small", "", label), texts[text]);
}

function column(outcome, store, evidence) {
  const figures = Object.entries(outcome.scores).map(([name, s]) => `${name} ${s.toFixed(2)}`);
  const items = outcome.items.map(([text, ids], rank) => {
    const found = ids.some((id) => evidence.has(id));
    const cited = ids.length > 4 ? `${ids.length} messages` : ids.join(", ");
    const parts = [`#${rank + 1}`, cited, found && "evidence"];
    return item(parts.filter(Boolean).join(" · "), text, found);
  });
  return element(
    "div",
    `store series-${store % 8}`,
    element("h3", "", stores[store]),
    element("p", "muted", figures.join(" · ")),
    outcome.error && element("p", "error", outcome.error),
    outcome.answer && element("p", "", element("b", "", "Answer: "), outcome.answer),
    ...(items.length ? items : [element("p", "muted", "No items.")]),
  );
}

function body(question) {
  const evidence = new Set(question.evidence.map(([id]) => id));
  return [
    element(
      "div",
      "reference",
      question.answer && element("p", "", element("b", "", "Reference: "), question.answer),
      ...question.evidence.map(([id, text]) => item(`${question.conversation} · ${id}`, text, true)),
    ),
    element("div", "stores", ...question.outcomes.map((o, store) => column(o, store, evidence))),
  ];
}

function row(question) {
  const summary = element(
    "summary",
    "",
    element("span", "text", question.text),
    element("span", "muted", question.category),
    element("span", "marks", ...question.outcomes.map(mark)),
  );
  const details = element("details", "", summary);
  details.addEventListener("toggle", () => details.append(...body(question)), { once: true });
  return details;
}

function showMore() {
  const { words, category, show } = Object.fromEntries(new FormData(filters));
  const chosen = questions.filter(
    (question) =>
      question.text.toLowerCase().includes(words.toLowerCase()) &&
      (!category || question.category === category) &&
      outcomeFilters[show](question),
  );
  list.append(...chosen.slice(list.children.length, list.children.length + PAGE).map(row));
  count.textContent = `${chosen.length} of ${questions.length}`;
  more.hidden = list.children.length === chosen.length;
}

filters.addEventListener("submit", (event) => event.preventDefault());
filters.addEventListener("input", () => {
  list.replaceChildren();
  showMore();
});
more.addEventListener("click", showMore);
showMore();
