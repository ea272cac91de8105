"""A shift only where it restores something, and a refusal where none does."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from md_helpers import (
    CA,
    FRAMES,
    PROTEASE,
    SHAPES,
    assert_same,
    dimensions,
    fitted,
    plain_rmsf,
    trace_pdb,
    tumbled,
    vectors,
    wrapped,
    write,
)
from scipy.spatial.distance import cdist, pdist

from flexlib import FlexlibError, rmsf
from flexlib.structures.periodic import box_vectors, unwrap
from flexlib.trajectories.runs import open_run

MONOMER = fitted(FRAMES[:, CA], FRAMES[0, CA])
seeds, shapes = st.integers(0, 10**6), st.sampled_from(list(SHAPES))
tumbling = st.sampled_from([None, 3, 20])


def assembly(chains, seed, length=24):
    """Stretches of ubiquitin's run, each pushed against the others until they touch."""
    rng = np.random.default_rng(seed)
    frames = MONOMER[:length]
    for number in range(1, chains):
        new, direction = MONOMER[30 * number :][:length], rng.normal(size=3)
        moves = (d * direction / np.linalg.norm(direction) for d in np.arange(120, 0, -0.5))
        move = next(m for m in moves if cdist(frames[0, :, :], new[0] + m).min() < 5)
        frames = np.concatenate([frames, new + move], axis=1)
    return frames


def box_around(frames, shape, margin=20):
    return dimensions(shape, pdist(frames[0]).max() + margin)


def chain_of_each(frames):
    return np.arange(frames.shape[1]) // 76


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Save a topology and its frames; the topology is the first frame unless `start` is given."""
    folder = tmp_path_factory.mktemp("runs")

    def save(frames, box=None, start=None, start_box=None, sizes=None, numbers=None):
        start = frames[0] if start is None else start
        sizes = sizes or [76] * (frames.shape[1] // 76)
        topology = trace_pdb(folder / "x.pdb", start, sizes, start_box, numbers)
        return topology, write(folder / "x.dcd", frames, box)

    return save


def read_back(paths):
    return np.concatenate(list(open_run(paths[0], paths[1:]).chunks()))


@given(shapes)
def test_box_vectors_equal_mdtrajs(shape):
    box = dimensions(shape, 60)
    np.testing.assert_allclose(box_vectors(box), vectors(box), atol=1e-4)


@given(seeds, shapes, st.integers(1, 4), tumbling, st.booleans(), st.sampled_from(range(3)))
def test_a_wrapped_run_equals_the_whole_one(files, seed, shape, chains, degrees, by_atom, kind):
    whole = tumbled(assembly(chains, seed), seed, degrees)
    box = box_around(whole, shape)
    split = wrapped(whole, box, None if by_atom else chain_of_each(whole))
    expected = rmsf(*files(whole))
    start, start_box = [(whole[0], None), (split[0], box), (split[0], None)][kind]
    assert_same(rmsf(*files(split, box, start, start_box)), expected, atol=0.01)


@given(seeds, shapes, st.integers(1, 4), st.floats(0.3, 1.3), st.booleans())
def test_whole_frames_are_never_moved_whatever_their_box(files, seed, shape, chains, size, fit):
    whole = tumbled(assembly(chains, seed), seed)
    whole = fitted(whole, whole[0]) if fit else whole
    box = dimensions(shape, max(15, size * pdist(whole[0]).max()))
    paths = files(whole, box, start_box=box)
    np.testing.assert_allclose(read_back(paths), whole, atol=1e-4)
    np.testing.assert_allclose(open_run(paths[0], paths[1:]).chain.ca, whole[0], atol=1e-3)


@given(seeds, shapes, st.integers(1, 4), tumbling, st.booleans(), st.booleans(), st.booleans())
def test_split_then_fitted_is_refused_or_right(
    files, seed, shape, chains, degrees, by_atom, on_one_chain, keeps_box
):
    whole = tumbled(assembly(chains, seed), seed, degrees)
    box = box_around(whole, shape)
    split = wrapped(whole, box, None if by_atom else chain_of_each(whole))
    frames = fitted(split, whole[0], slice(76 if on_one_chain else None))
    expected = rmsf(*files(whole))
    shifts = split - whole
    is_split = np.ptp(shifts, axis=1).max() > 1
    try:
        table = rmsf(*files(frames, box if keeps_box else None, whole[0]))
    except FlexlibError as error:
        assert is_split and "frame" in str(error) and "before the fit" in str(error)
    else:
        assert_same(table, expected, atol=0.05)


@pytest.mark.parametrize("keeps_box", [True, False])
@pytest.mark.parametrize("rows", [slice(0, 5), slice(99, None)], ids=["within", "between"])
def test_the_first_broken_frame_is_named(files, rows, keeps_box):
    split = tumbled(PROTEASE[:30], drift=0)
    split[17:, rows] += [80, 0, 0]
    box = dimensions("cube", 80) if keeps_box else None
    paths = files(fitted(split, split[0]), box, sizes=[99, 99])
    with pytest.raises(FlexlibError, match=r"x.dcd: frame 17 .* before the fit"):
        rmsf(*paths)
    with pytest.raises(FlexlibError, match="frame 18 "):
        rmsf(*paths, start=4, step=2)
    np.testing.assert_allclose(rmsf(*paths, stop=17).rmsf_mean, plain_rmsf(split[:17]), atol=0.002)


def test_a_jump_between_chains_does_not_matter_to_one_chain(files):
    frames = PROTEASE[:30].copy()
    frames[17:, 99:] += [0, 45, 0]
    paths = files(frames, dimensions("cube", 100), sizes=[99, 99])
    with pytest.raises(FlexlibError, match=r"frame 17 .*B:1 to B:99 jumps by 45 Å.*--fit chain"):
        rmsf(*paths)
    expected = np.r_[plain_rmsf(frames[:, :99]), plain_rmsf(frames[:, 99:])]
    np.testing.assert_allclose(rmsf(*paths, fit="chain").rmsf_mean, expected, atol=0.002)
    np.testing.assert_allclose(rmsf(*paths, chain="B").rmsf_mean, expected[99:], atol=0.002)


def test_a_break_that_heals_is_refused_too(files):
    frames = MONOMER[:20].copy()
    frames[:6, 70:] += [50, 0, 0]
    with pytest.raises(FlexlibError, match=r"frame 6 .*A:71 to A:76 jumps"):
        rmsf(*files(frames))


@given(seeds, shapes, st.sampled_from([None, "atom", "molecule"]), st.sampled_from([1, 10]))
def test_a_separation_that_grows_step_by_step_is_real(files, seed, shape, wrap, step):
    frames = assembly(2, seed, length=60)
    away = frames[0, 76:].mean(axis=0) - frames[0, :76].mean(axis=0)
    frames[:, 76:] += np.linspace(0, 70, 60)[:, None, None] * away / np.linalg.norm(away)
    box = dimensions(shape, 90)
    molecules = chain_of_each(frames) if wrap == "molecule" else None
    saved = wrapped(frames, box, molecules) if wrap else frames
    table = rmsf(*files(saved, box, frames[0]), step=step)
    np.testing.assert_allclose(table.rmsf_mean, plain_rmsf(frames[::step]), atol=0.02)


@given(seeds, shapes, tumbling, st.sampled_from([None, "atom", "molecule"]))
def test_a_gap_that_is_always_there_is_real(files, seed, shape, degrees, wrap):
    kept = np.r_[0:20, 41:50, 55, 62:76]
    frames = np.concatenate([MONOMER[:24, kept], MONOMER[50:74] + [55, 0, 0]], axis=1)
    frames = tumbled(frames, seed, degrees)
    box, molecules = dimensions(shape, 130), np.repeat([0, 1], [len(kept), 76])
    saved = wrapped(frames, box, molecules if wrap == "molecule" else None) if wrap else frames
    numbers = np.r_[kept, 0:76] + 1
    paths = files(saved, box, frames[0], sizes=[len(kept), 76], numbers=numbers)
    np.testing.assert_allclose(rmsf(*paths).rmsf_mean, plain_rmsf(frames), atol=0.01)


def test_models_may_differ_wildly_but_not_by_a_split(tmp_path):
    def ensemble(frames):
        atoms = (trace_pdb(tmp_path / "x.pdb", xyz, [76, 76]).read_text()[:-4] for xyz in frames)
        (tmp_path / "models.pdb").write_text("".join(f"MODEL\n{text}ENDMDL\n" for text in atoms))
        return tmp_path / "models.pdb"

    wild, split = assembly(2, seed=0), assembly(2, seed=0)
    wild[1:, 76:] += np.random.default_rng(0).normal(0, 15, (23, 1, 3))
    assert rmsf(ensemble(wild)).rmsf_mean.mean() > 5
    split[9:14, 76:] += [0, 90, 0]
    with pytest.raises(FlexlibError, match="frame 9 "):
        rmsf(ensemble(split))


def test_chains_that_their_file_does_not_tell_apart(files):
    """The protease's ends come within a bond's length of each other, and part again."""
    frames = tumbled(PROTEASE)
    box = dimensions("dodecahedron", 80)
    paths = files(wrapped(frames, box), box, sizes=[198])
    np.testing.assert_allclose(rmsf(*paths).rmsf_mean, plain_rmsf(frames), atol=0.002)


def test_a_crystals_cell_is_no_box(files, tmp_path):
    frames = assembly(2, seed=1)
    paths = files(frames)
    crystal = trace_pdb(tmp_path / "p1.pdb", frames[0], [76, 76], [33, 30, 32, 80, 95, 70])
    assert_same(rmsf(*paths, reference=crystal), rmsf(*paths))


def test_a_split_reference_is_made_whole_or_refused(files, tmp_path):
    box = dimensions("cube", 60)
    frames = MONOMER[:20] - MONOMER[0].mean(axis=0)
    split = wrapped(frames, box)[0]
    expected = rmsf(*files(frames))
    with_box = trace_pdb(tmp_path / "own.pdb", split, [76], box)
    without = trace_pdb(tmp_path / "none.pdb", split, [76])
    assert_same(rmsf(*files(frames), reference=with_box), expected)
    assert_same(rmsf(*files(frames, box), reference=without), expected)
    with pytest.raises(FlexlibError, match="none.pdb: the chain breaks"):
        rmsf(*files(frames), reference=without)


def test_the_first_frame_stands_in_for_a_topology_that_no_box_mends(files):
    frames = MONOMER[:20] - MONOMER[0].mean(axis=0)
    expected = rmsf(*files(frames))
    table = rmsf(*files(frames, start=wrapped(frames, dimensions("cube", 60))[0]))
    assert_same(table, expected)
    assert "first frame stands in" in table.attrs["notes"][0]


@given(seeds, shapes, st.integers(1, 4))
def test_single_frames_are_made_whole_by_their_contacts(seed, shape, chains):
    whole = tumbled(assembly(chains, seed, length=3), seed)
    box = box_around(whole, shape)
    mended = unwrap(wrapped(whole, box), np.tile(vectors(box), (3, 1, 1)))
    assert np.ptp(mended - whole, axis=1).max() < 1e-6
