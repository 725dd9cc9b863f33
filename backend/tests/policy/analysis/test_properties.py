"""Random profiles, compared with the obvious evaluator on every short path."""

from hypothesis import given, settings
from hypothesis import strategies as st

from stockade.policy import engine
from stockade.policy.analysis.equivalence import differences
from stockade.policy.apparmor.resolver import resolve
from tests.policy import evaluator
from tests.policy.evaluator import access_of, accesses, allows, grants, rule_lists, text
from tests.policy.texts import apply_fix, findings, host, profile

quick = settings(max_examples=60)


@settings(max_examples=150)
@given(rule_lists(), st.lists(rule_lists(), min_size=1, max_size=2))
def test_a_rule_has_a_finding_exactly_when_it_conflicts(rules, hosts):
    def passes(access):
        return all(allows(outer, *access) for outer in hosts)

    by_line = {found.rule.line: found for found in findings(text(rules), *map(text, hosts))}
    for line, rule in enumerate(rules, start=2):
        finding = by_line.get(line)
        granted = [
            access for access in accesses() if not rule.deny and grants(rule, rules, *access)
        ]
        refused = {access[1] for access in granted if not passes(access)}
        if finding is None:
            assert not refused
            continue
        assert refused <= set(finding.permissions)
        assert [witness["permission"] for witness in finding.witnesses] == list(finding.permissions)
        for access in map(access_of, finding.witnesses):
            assert grants(rule, rules, *access)
            assert not passes(access)
        surviving = {access[1] for access in granted if passes(access)}
        if finding.severity == "blocked":
            assert set(finding.permissions) - surviving


@quick
@given(rule_lists(), rule_lists())
def test_diff_lists_what_is_granted_and_revoked(old, new):
    (result,) = engine.diff(profile(text(old)), profile(text(new))).profiles
    for changes, having, lacking in ((result.granted, new, old), (result.revoked, old, new)):
        witnesses = [
            w for c in changes if c.kind == "file" for w in c.witnesses if "subset" not in w
        ]
        for access in map(access_of, witnesses):
            assert allows(having, *access)
            assert not allows(lacking, *access)
        changed = {a[1] for a in accesses() if allows(having, *a) and not allows(lacking, *a)}
        assert changed <= {witness["permission"] for witness in witnesses}


@quick
@given(rule_lists(), st.randoms())
def test_reordering_and_repeating_rules_changes_nothing(rules, random):
    shuffled = random.sample(rules * 2, 2 * len(rules))
    assert engine.diff(profile(text(rules)), profile(text(shuffled))).equivalent


@quick
@given(rule_lists(), rule_lists())
def test_query_answers_for_both_layers_together(rules, outer):
    paths = evaluator.PATHS[::7]
    answers = engine.query(profile(text(rules)), paths, hosts=[host(text(outer))]).paths
    for path in paths:
        for letters, owner in ((answers[path].owner, True), (answers[path].other, False)):
            expected = {
                letter
                for letter in evaluator.LETTERS
                for target in evaluator.TARGETS
                if all(allows(side, path, letter, owner, target) for side in (rules, outer))
            }
            assert set(letters) == expected


@quick
@given(rule_lists(), rule_lists(), evaluator.globs, st.sampled_from(["allow", "deny"]))
def test_an_expectation_is_broken_exactly_when_an_access_breaks_it(rules, outer, glob, expect):
    def breaks(access):
        allowed = allows(rules, *access) and allows(outer, *access)
        return evaluator.regex(glob).fullmatch(access[0]) and allowed == (expect == "deny")

    document = profile(f'{text(rules)}\n# expect {expect} r "{glob}"')
    (expectation,) = engine.check(document, [host(text(outer))]).expectations
    if expectation.result == "met":
        assert not any(map(breaks, accesses("r")))
    elif expectation.witness:
        assert breaks(access_of(expectation.witness))
    else:
        assert not any(map(evaluator.regex(glob).fullmatch, evaluator.PATHS))


@quick
@given(rule_lists(), rule_lists(), rule_lists())
def test_equivalence_finds_each_way_of_differing_from_an_intersection(merged, first, second):
    def resolved(rules):
        return resolve(profile(text(rules))).profiles[0]

    def excess(access):
        return allows(merged, *access) - (allows(first, *access) and allows(second, *access))

    found = differences(resolved(merged), [resolved(first), resolved(second)])
    signs = {1 if difference.extra else -1 for difference in found}
    assert {excess(access) for access in accesses()} - {0} <= signs
    for difference in found:
        assert excess(access_of(difference.witness)) == (1 if difference.extra else -1)


@quick
@given(rule_lists())
def test_removing_every_rule_that_lint_calls_useless_changes_nothing(rules):
    diagnostics = engine.lint(profile(text(rules))).diagnostics
    useless = {found.line for found in diagnostics if found.code in ("dead-rule", "redundant-rule")}
    kept = [rule for line, rule in enumerate(rules, start=2) if line not in useless]
    assert all(allows(rules, *access) == allows(kept, *access) for access in accesses())


@quick
@given(rule_lists(), rule_lists())
def test_a_fix_ends_its_finding_and_grants_nothing(rules, outer):
    document, hosts = profile(text(rules)), [host(f"file,\n{text(outer)}")]
    before = engine.check(document, hosts).findings
    for finding in before:
        for fix in finding.fixes:
            fixed = apply_fix(document, fix)
            after = engine.check(fixed, hosts)
            assert after.complete
            assert len(after.findings) < len(before)
            assert not [
                c
                for c in engine.diff(document, fixed).profiles[0].granted
                if c.kind == "file" and "subset" not in c.witnesses[0]
            ]
