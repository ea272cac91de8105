"""What the molecule and its superposition do to a prediction, as invariants and against MD."""

import gzip
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from helpers import ATOMS, CHAIN, ROOT, UBIQUITIN, cli, hetero, number, position, put
from molecule_fixtures import (
    HALF_A,
    IDENTITY,
    PREDICTED,
    PROTEASE,
    UBIQUITIN_NAMES,
    UBIQUITIN_OPEN,
    applied,
    as_mmcif,
    confident,
    operator,
    remark_350,
    renamed,
    residues,
    seqres,
    shifted,
    tail,
    unsure,
    with_bcolumn,
)
from molecule_fixtures import TWO_FOLD as FITTED_TWO_FOLD
from scipy.spatial.transform import Rotation

import flexlib
from flexlib import FlexlibError, example, motions, predict
from flexlib.prediction.options import Options
from flexlib.prediction.solved import plan_tasks, solve
from flexlib.structures.sequences import sequence_identities

DIMER = example("1hvr.pdb")
FORMAT_1 = ROOT / "tests/data/format1/springs.npz"
VALUES = ["rmsf", "low", "high"]


def exact_half_turn(matrix):
    axis = Rotation.from_matrix(matrix[:3, :3]).as_rotvec()
    turn = Rotation.from_rotvec(np.pi * axis / np.linalg.norm(axis)).as_matrix()
    return operator(turn, (matrix[:3, 3] - turn @ matrix[:3, 3]) / 2)


TWO_FOLD = exact_half_turn(FITTED_TWO_FOLD)
BY_SYMMETRY = [*remark_350([("A", [IDENTITY, TWO_FOLD])]), *HALF_A]


@pytest.fixture
def save(save):
    """Files end as whole ones do, so that none with missing residues is taken for truncated."""
    return lambda lines, name="x.pdb": save([*lines, "END" if name.endswith("pdb") else ""], name)


def assert_same(first, second, rtol=0.005):
    np.testing.assert_allclose(first[VALUES], second[VALUES], rtol=rtol, atol=0.002)


def core(table, first=1):
    """The median RMSF of a ubiquitin that is numbered from `first`, without its own short tail."""
    return table.rmsf[table.resnum.between(first, first + 69)].median()


def notes(table):
    return " | ".join(table.attrs["notes"])


def tandem(linker):
    """Two ubiquitins in one chain, with a straight linker from the first's end to the second."""
    between = tail(linker + 1)
    outward, start = position(between[-1]) - CHAIN.ca.mean(axis=0), CHAIN.ca[0]
    turn = Rotation.align_vectors([outward], [CHAIN.ca.mean(axis=0) - start])[0].as_matrix()
    second = applied(operator(turn, position(between[-1]) - turn @ start), ATOMS)
    second = [put(line, 22, f"{number(line) + 76 + linker:4}") for line in second]
    return [*UBIQUITIN_OPEN, *between[:-1], *second]


def simulated(run):
    return flexlib.rmsf(example(f"{run}_ca.pdb"), example(f"{run}.xtc")).rmsf_mean


# Partners


def test_the_protease_follows_the_run_of_whichever_molecule_is_asked_for():
    dimer, monomer = simulated("dimer"), simulated("monomer")
    default, alone = predict(DIMER), predict(DIMER, alone=True)
    assert default.rmsf.corr(dimer) > alone.rmsf.corr(dimer) + 0.25
    assert alone.rmsf.corr(monomer) > 0.85 > default.rmsf.corr(monomer)
    assert list(default.columns[-4:]) == [*VALUES, "context"]
    assert "calibrated on single chains" in notes(default) and "calibrated" not in notes(alone)


def test_a_ligand_stiffens_its_site_and_little_else():
    bound, free = predict(DIMER), predict(DIMER, together=True)
    ratio, at_site = bound.rmsf / free.rmsf, bound.context.str.contains("ligand")
    assert 0.4 < ratio[at_site].median() < ratio[~at_site].median() - 0.05
    assert 0.8 < ratio[~at_site].median() < 1


def test_an_assembly_from_records_equals_its_chains_written_out(save):
    written = predict(save([*HALF_A, *renamed(applied(TWO_FOLD, HALF_A), "B")], "whole.pdb"))
    first, second = (written[written.chain == label] for label in "AB")
    assert_same(predict(save(BY_SYMMETRY)), first)
    assert_same(first, second)


@pytest.mark.parametrize(
    "extra",
    [
        renamed(shifted(ATOMS, (90, 0, 0)), "B"),
        [hetero(" O", "HOH", 200 + i, CHAIN.ca[i] + 3) for i in range(0, 76, 5)],
        [hetero(f" C{i}", "GOL", 200, CHAIN.ca[8] + (4, 1.5 * i, 0)) for i in range(1, 7)],
    ],
    ids=["far chain", "water", "glycerol"],
)
def test_what_is_no_partner_changes_nothing(save, extra):
    assert_same(predict(save([*ATOMS, *extra]))[:76], predict(UBIQUITIN), rtol=0)


@pytest.mark.parametrize(
    "lines", [PROTEASE, BY_SYMMETRY, [*seqres(UBIQUITIN_NAMES), *residues(ATOMS, 1, 66)]]
)
def test_pdb_and_mmcif_give_the_same_table(save, lines):
    pdb, cif = save(lines), save(as_mmcif(lines).splitlines(), "x.cif")
    pd.testing.assert_frame_equal(predict(pdb, missing=True), predict(cif, missing=True))


def test_rows_keep_the_files_order_when_molecules_interleave(save):
    apart = renamed(shifted(ATOMS, (90, 0, 0)), "B")
    table = predict(save([*HALF_A, *apart, *renamed(applied(TWO_FOLD, HALF_A), "C")]))
    assert "".join(table.chain) == 99 * "A" + 76 * "B" + 99 * "C"
    assert_same(table[table.chain == "B"], predict(UBIQUITIN))


# Disorder and missing residues


@pytest.mark.parametrize("length", [5, 8, 12, 15, 30, 60, 200])
@pytest.mark.parametrize("known_by", ["shape", "plddt", "sequence"])
def test_a_tail_of_any_length_leaves_the_core_as_it_was(save, known_by, length):
    lines = [*UBIQUITIN_OPEN, *tail(length)]
    if known_by == "plddt":
        lines = [PREDICTED, *with_bcolumn(lines, lambda n: unsure(n) if n > 76 else confident(n))]
    elif known_by == "sequence":
        lines = [*seqres(UBIQUITIN_NAMES + length * ["SER"]), *UBIQUITIN_OPEN]
    table = predict(save(lines), missing=True)
    assert core(table) == pytest.approx(core(predict(UBIQUITIN)), rel=0.15)
    if length < 15:
        return
    loose = table[table.resnum > 86].dropna()
    assert loose.context.str.contains("missing" if known_by == "sequence" else "disordered").all()
    assert loose.rmsf.min() > 4 and (loose.high - loose.low).min() > 2


def test_where_a_disordered_tail_lies_changes_no_value(save):
    straight, about = tail(100), position(tail(20)[-1])
    turn = Rotation.from_rotvec([0, 0, 1.2]).as_matrix()
    bent = [*straight[:20], *applied(operator(turn, about - turn @ about), straight[20:])]
    assert_same(
        predict(save([*UBIQUITIN_OPEN, *bent])), predict(save([*UBIQUITIN_OPEN, *straight]))
    )


def test_a_fit_on_the_tail_too_makes_the_core_seem_to_move(save):
    path = save([*UBIQUITIN_OPEN, *tail(60)])
    assert core(predict(path, fit="all")) > 3 * core(predict(path))


def test_missing_residues_get_rows_on_request_and_change_no_other(save):
    path = save([*seqres(UBIQUITIN_NAMES + 40 * ["SER"]), *UBIQUITIN_OPEN])
    plain, full = predict(path), predict(path, missing=True)
    assert len(plain) == 76 and full.resnum.tolist() == list(range(1, 117))
    assert_same(plain, full[:76], rtol=0)
    assert full.rmsf[:106].notna().all() and full[VALUES][106:].isna().all(axis=None)


def test_domains_that_only_disorder_joins_are_each_as_if_cut_out(save):
    lines = with_bcolumn(tandem(30), lambda n: unsure(n) if 76 < n <= 106 else confident(n))
    path, cut_out = save([PREDICTED, *lines]), core(predict(UBIQUITIN))
    table = predict(path)
    assert [core(table), core(table, 107)] == pytest.approx([cut_out] * 2, rel=0.25)
    assert "each superposed on themselves" in notes(table)
    assert core(predict(path, fit="all")) > 2 * cut_out


# Fits


def test_domains_on_a_hinge_are_as_if_cut_out_under_their_own_fit(save):
    path, cut_out = save(tandem(2)), core(predict(UBIQUITIN))
    table = predict(path, fit="domain")
    assert [core(table), core(table, 79)] == pytest.approx([cut_out] * 2, rel=0.25)
    assert core(predict(path)) > 1.5 * cut_out


def test_a_compact_protein_is_one_domain():
    assert_same(predict(UBIQUITIN, fit="domain"), predict(UBIQUITIN), rtol=0)


def test_a_fit_on_one_domain_shows_the_other_swinging(save):
    table = predict(save(tandem(2)), fit="A:1-70")
    assert core(table) == pytest.approx(core(predict(UBIQUITIN)), rel=0.25)
    assert core(table, 79) > 4 * core(table)


def test_a_chosen_chain_is_fitted_on_itself_and_held_by_its_partners():
    chosen, each = predict(DIMER, "B"), predict(DIMER, fit="Chain")
    assert_same(chosen, each[each.chain == "B"], rtol=0)
    assert chosen.rmsf.mean() < predict(DIMER).rmsf[99:].mean()
    assert chosen.rmsf.max() < 0.6 * predict(DIMER, "B", alone=True).rmsf.max()


def test_a_short_peptide_is_shown_against_its_partner(save):
    path = save([*residues(ATOMS, 8, 76), *renamed(residues(ATOMS, 1, 6), "P")])
    peptide, both = predict(path, "P"), predict(path)
    assert_same(peptide, both[both.chain == "P"], rtol=0.15)
    assert "too short to superpose on" in notes(peptide)
    assert len(motions(path, "P", fit="domain").chain) == 6


@pytest.mark.parametrize("model", ["springs", "flexpred"])
def test_a_selection_is_predicted_as_if_cut_out(save, model):
    cut_out = save([*(x for x in PROTEASE if x.startswith("EXPDTA")), *residues(HALF_A, 10, 90)])
    assert_same(predict(DIMER, model=model, select="A:10-90"), predict(cut_out, model=model))


@pytest.mark.parametrize("fit", [None, "all", "chain", "domain", "A:1-50"])
def test_no_fit_depends_on_where_the_molecule_lies(save, fit):
    move = operator(Rotation.random(random_state=0).as_matrix(), (300, -200, 50))
    lines = [*seqres(UBIQUITIN_NAMES * 2 + 8 * ["SER"]), *tandem(0)]
    here, there = save(lines), save([*lines[:13], *applied(move, lines[13:])], "moved.pdb")
    assert_same(predict(here, fit=fit), predict(there, fit=fit), rtol=0.01)


# Motions


def test_motions_are_those_of_the_molecule_with_the_largest_chain(save):
    lines = [*renamed(shifted(ATOMS, (90, 0, 0)), "U"), *PROTEASE]
    path = save([line for line in lines if line.startswith(("ATOM", "HETATM"))])
    assert set(motions(path).chain.label) == {"A", "B"}
    assert [len(motions(path, "B").chain), len(motions(path, alone=True).chain)] == [99, 99]
    assert motions(path, "U", most=40).correlation.shape == (38, 38)


def test_a_disordered_tail_takes_no_share_of_the_modes(save):
    short, long = (motions(save([*UBIQUITIN_OPEN, *tail(n)])) for n in (30, 120))
    assert len(long.chain) == 196 and long.rows.max() < 76
    assert long.share == pytest.approx(short.share, rel=0.1)
    np.testing.assert_allclose(long.correlation, short.correlation, atol=0.05)


def test_a_mode_is_in_the_files_axes_wherever_the_assembly_puts_the_chain(save):
    turn = operator(Rotation.random(random_state=1).as_matrix(), (40, 0, 0))
    turned = [*remark_350([("A", [turn, turn @ TWO_FOLD])]), *HALF_A]
    first, second = (motions(save(lines), "A").mode.ravel() for lines in (BY_SYMMETRY, turned))
    assert abs(np.corrcoef(first, second)[0, 1]) > 0.999


# Options and models


@pytest.mark.parametrize("model", ["flexpred", FORMAT_1])
def test_a_model_without_context_takes_each_chain_as_it_stands(save, model):
    lines = [*seqres(UBIQUITIN_NAMES + 20 * ["SER"]), *UBIQUITIN_OPEN]
    with_record, without = save(lines), save(UBIQUITIN_OPEN, "bare.pdb")
    assert_same(predict(with_record, model=model), predict(without, model=model), rtol=0)
    in_assembly, by_itself = save(BY_SYMMETRY), save(HALF_A, "bare.pdb")
    assert_same(predict(in_assembly, model=model), predict(by_itself, model=model), rtol=0)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"alone": True, "together": True}, "contradict"),
        ({"alone": True, "assembly": 1}, "--alone builds no assembly"),
        ({"select": "A", "assembly": "1"}, "--select builds no assembly"),
        ({"plddt": True, "bfactors": True}, "disagree"),
        ({"model": None}, "model must be"),
        ({"alone": "False"}, "alone must be True or False"),
        ({"chain": ["A"]}, "chain must be text"),
        ({"fit": True}, "fit must be text"),
        ({"select": "A:" + ",".join(map(str, range(1, 60, 3)))}, "scattered residues"),
        ({"fit": "domains"}, "--fit takes all, chain, domain"),
        ({"fit": "A:1-2"}, "needs 3 residues"),
        ({"fit": "A", "alone": True}, "has 0 of B:1 to B:99"),
        ({"model": "flexpred", "fit": "domain"}, "flexpred: .* --fit domain needs the default"),
        ({"model": "flexpred", "fit": "chain", "together": True}, "--fit chain needs"),
        ({"model": FORMAT_1, "missing": True}, "--missing needs"),
        ({"model": FORMAT_1, "assembly": 1}, "--assembly needs"),
        ({"output": DIMER}, "input"),
    ],
)
def test_options_that_cannot_be_met_get_one_error(options, cause):
    with pytest.raises(FlexlibError, match=cause):
        predict(DIMER, **options)


def test_the_command_the_function_and_a_batch_agree(save, tmp_path):
    path = save([*seqres(UBIQUITIN_NAMES * 2 + 5 * ["SER"]), *tandem(0)])
    options = {"fit": "domain", "missing": True, "plddt": False, "select": "A:5-"}
    table = predict(path, **options, output=tmp_path / "function.csv")
    done = cli("predict", path, "--fit", "domain", "--missing", "--no-plddt", "--select", "A:5-")
    assert done.stdout == (tmp_path / "function.csv").read_text()
    batch = predict([path, tmp_path / "absent.pdb"], **options)
    pd.testing.assert_frame_equal(batch, table)
    assert list(batch.attrs["failed"]) == [str(tmp_path / "absent.pdb")]


def test_threads_give_what_one_caller_gets():
    with ThreadPoolExecutor(4) as pool:
        for table in pool.map(predict, 4 * [DIMER]):
            assert_same(table, predict(DIMER))


# Real data


def test_the_protease_dimer_follows_an_independent_run(data):
    topology = data / "trajectories/hiv_protease.pdb"
    md = flexlib.rmsf(topology, topology.with_suffix(".dcd")).rmsf_mean
    assert (
        predict(topology).rmsf.corr(md) >= 0.90 > 0.5 > predict(topology, alone=True).rmsf.corr(md)
    )


def test_a_kinase_in_its_half_disordered_chain_is_as_if_cut_out(data, save):
    with gzip.open(data / "structures/raf1_colabfold.pdb.gz", "rt") as file:
        chain = [line.rstrip() for line in file if line.startswith("ATOM") and line[21] == "A"]
    inside = predict(save(chain)).query("345 <= resnum <= 612")
    cut_out = predict(save(residues(chain, 345, 612)))
    assert inside.rmsf.median() == pytest.approx(cut_out.rmsf.median(), rel=0.25)


def domains_of(structure, **options):
    options = Options(**options)
    [task], _ = plan_tasks(options.read(structure), flexlib.load_model(), options)
    return task.molecule.chain, solve(task, flexlib.load_model()).domains


def test_adenylate_kinase_has_its_core_lid_and_nmp_domain(data):
    chain, domain = domains_of(data / "structures/4ake.cif.gz", chain="A", alone=True)
    known = {"core": [(1, 25), (80, 108), (178, 214)], "NMP": [(35, 62)], "lid": [(122, 159)]}
    for label, ranges in enumerate(known.values()):
        for first, last in ranges:
            assert set(domain[(chain.resnum >= first) & (chain.resnum <= last)]) == {label}
    assert domain.max() == 2


def test_nearly_all_compact_chains_are_one_domain(data):
    proteins = pd.read_csv(data / "corpora/atlas/proteins.tsv", sep="\t", dtype={"id": str})
    small = proteins.query("split == 'train' and length <= 200").id[::3]
    single = []
    for protein in small:
        chain, domain = domains_of(data / f"corpora/atlas/structures/{protein}.pdb.gz")
        globular = 2.2 * len(chain) ** 0.38  # the usual radius of gyration in Å
        if np.sqrt(chain.ca.var(axis=0).sum()) < 1.1 * globular:
            single.append(domain.max() == 0)
    assert len(single) > 40 and np.mean(single) > 0.9


def test_the_model_never_saw_a_homologue_of_the_protease(data):
    proteins = pd.read_csv(data / "corpora/atlas/proteins.tsv", sep="\t", dtype={"id": str})
    trained_on = proteins[proteins.id.isin(flexlib.load_model().card["ids"])].sequence.tolist()
    queries = [flexlib.read_structure(DIMER).chains[0].sequence, trained_on[0]]
    protease, control = sequence_identities(queries, trained_on).toarray().max(axis=1)
    assert protease == 0 and control == 1
