"""A report's tables, and the text of each file that holds some."""

from condt.report.analysis.audit import explain
from condt.report.analysis.costs import costs
from condt.report.analysis.findings import Findings
from condt.report.tables import provenance
from condt.report.tables.aggregates import aggregate_tables, aggregates_csv
from condt.report.tables.audit import audit_csv, audit_tables
from condt.report.tables.claims import claim_tables, claims_csv
from condt.report.tables.costs import cost_tables, costs_csv
from condt.report.tables.embeddings import embedding_means, embedding_tables, embeddings_csv
from condt.report.tables.formats import Table, latex, markdown
from condt.report.tables.published import published_csv, published_tables
from condt.report.tables.runs import lines_csv, runs_csv, scores_csv
from condt.report.tables.scores import domain_tables
from condt.report.tables.sweeps import sweep_tables, sweeps_csv
from condt.report.tables.tuning import tuning_csv, tuning_tables


def tabulate(findings: Findings) -> tuple[list[Table], dict[str, str]]:
    grid = findings.grid
    explained, spent, probed = list(explain(grid)), list(costs(grid)), list(embedding_means(grid))
    scores: list[Table] = []
    for domain, found in findings.scores.items():
        scores += domain_tables(grid, domain, found)
        scores += published_tables(grid, domain, findings.matches)
    scores += aggregate_tables(grid, findings.aggregates)
    scores += [*tuning_tables(grid), *sweep_tables(grid)]
    scores += [*embedding_tables(grid, probed), *cost_tables(grid, spent)]
    scores += audit_tables(grid, explained)
    problems = list(provenance.problem_tables(grid))
    tables = [*claim_tables(grid, findings.verdicts), *scores, *problems]
    tables += [provenance.data_table(grid), provenance.machine_table(grid)]
    texts = {
        "claims.csv": claims_csv(findings.verdicts),
        "runs.csv": runs_csv(grid),
        "scores.csv": scores_csv(findings.scores.values()),
        "scores.md": markdown(scores + problems),
        "scores.tex": latex(scores),
        "aggregates.csv": aggregates_csv(grid, findings.aggregates),
        "audit.csv": audit_csv(explained),
        "costs.csv": costs_csv(spent),
        "published.csv": published_csv(findings.matches),
        "problems.csv": provenance.problems_csv(grid),
        "sweeps.csv": sweeps_csv(grid),
        "curves.csv": lines_csv(grid, findings.curves.returns),
        "targets.csv": lines_csv(grid, findings.curves.targets),
        "losses.csv": lines_csv(grid, findings.curves.losses),
        "tuning.csv": tuning_csv(grid),
        "embeddings.csv": embeddings_csv(probed),
    }
    suite = grid.plan.request.suite
    return tables, texts | {table.file: latex([table], f"tab:{suite}-") for table in tables}
