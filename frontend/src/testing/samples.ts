export const source = (text, line = 1, file = "app") => ({
  file,
  text,
  line,
  column: 3,
  end_line: line,
  end_column: 3 + text.length,
});

export const finding = (severity, rule, more = {}) => ({
  class: "file",
  severity,
  rule: source(rule),
  via: null,
  denied_by: [source("deny /proc/** w,", 9, "host")],
  hosts: ["host"],
  witnesses: [{ text: "write /proc/sys/kernel/hostname" }],
  summary: "The host denies writing.",
  advice: "Remove the rule.",
  fixes: [],
  ...more,
});

export const check = (findings = [], more = {}) => ({
  complete: true,
  diagnostics: [],
  profiles: [
    { name: "app", complete: true, not_analysed: [], expectations: [], findings, ...more },
  ],
});

export const revision = (number, text = "", library = "starter") => ({
  id: `r${number}`,
  number,
  text,
  profile: { id: "app", name: "app", layer: "container" },
  library_version: { id: library },
});
