"""What a PottsMachine reads, writes and draws."""

import gzip
import io
from contextlib import closing, nullcontext

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from Bio import Align, AlignIO, SeqIO
from numpy.testing import assert_allclose, assert_array_equal

from skbm import PottsMachine, plot

PLAIN = ["MKV-LE", "MRVALD", "M-IALE", "WKVAYD"]
FILES = {
    "a.fasta": ">a\nMKV\n-LE\n>b\nMRVALD\n\n>c\nM-IALE\n>d\nWKVAYD\n",
    "lower.fa": ">a\nmkv.le\n>b\nmrvald\n>c\nm-iale\n>d\nwkvayd\n",
    "a.a2m.gz": ">a\nMKggV-LE\n>b\nMR..VALD\n>c\nM-g.IALE\n>d\nWK..VAYD\n",
    "dashes.a2m": ">a\nMKggV-LE\n>b\nMR--VALD\n>c\nM-g-IALE\n>d\nWK--VAYD\n",
    "a.a3m": "#A3M\n>ss_pred\nCCHHHC\n>a\nMKggV-LE\n>b\nMRVALD\n>c\nMXgIALE\n>d\nWKVAYDs\n",
    "marked.fa": "\ufeff>sa_1\r\nMKV~LE\r\n>ss_2\r\nMRVALD\r\n\0>c\r\nM_IALE\r\n>d\r\nWKVAYD\0",
    "hh.a3m": ">ss_conf\n999999\n>a_consensus\nxxVAlE\n" + "".join(f">s\n{s}\n" for s in PLAIN),
    "notes.a3m": "#one\n>aa_pred\nMKVALE\n>ss_psipred\nCCHHHC\n"
    + "".join(f">s\n{s}\n#Two\n" for s in PLAIN),
    "dots.sto": "# STOCKHOLM 1.0\na.1 MKg.V-.LE\nb.1 MR..VA.LD\nc.1 M-..IA.LE\nd.1 WK..VA.YD\n//\n",
    "a.sto": "# STOCKHOLM 1.0\na MKggV-LE\nb MR..VALD\nc M-g.IALE\nd WK..VAYD\n//\n",
    "rf.sto": "# STOCKHOLM 1.0\na MKGV.LE\nb MR.VALD\nc M.GIALE\nd WK.VAYD\n#=GC RF xx.xxxx\n//\n",
}


def quick(X, **params):
    return PottsMachine(solver="pseudolikelihood", n_iter=10, random_state=0, **params).fit(X)


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_one_model(name, tmp_path):
    with (gzip.open if name.endswith("gz") else open)(
        tmp_path / name, "wt", encoding="utf-8"
    ) as file:
        file.write(FILES[name])
    model = quick(tmp_path / name)
    assert model.alphabet_ == "-ACDEFGHIKLMNPQRSTVWY"
    assert_array_equal(model.couplings_, quick(PLAIN).couplings_)


@pytest.mark.parametrize("name", ["a.sto", "dots.sto", "rf.sto", "dashes.a2m", "lower.fa"])
def test_each_record_scores_alone_as_in_its_file(name, tmp_path):
    (path := tmp_path / name).write_text(FILES[name])
    model, kind = quick(path), "stockholm" if name.endswith("sto") else "fasta"
    expected = model.energy(PLAIN)
    assert_array_equal([model.energy([record])[0] for record in AlignIO.read(path, kind)], expected)
    with closing(SeqIO.index(path, "fasta")) if kind == "fasta" else nullcontext() as index:
        others = index or Align.read(path, kind)
        assert_array_equal(quick(others).couplings_, model.couplings_)


@pytest.mark.parametrize("name", ["a.a2m.gz", "a.sto", "dots.sto", "rf.sto"])
@pytest.mark.parametrize("library", [Align, AlignIO], ids=lambda library: library.__name__)
def test_biopythons_alignments_have_the_sites_of_their_files(name, library):
    kind = "stockholm" if name.endswith("sto") else "a2m" if library is Align else "fasta"
    alignment = library.read(io.StringIO(FILES[name]), kind)
    model = quick(alignment)
    assert_array_equal(model.couplings_, quick(PLAIN).couplings_)
    assert_array_equal(model.energy(alignment), model.energy(PLAIN))


def test_a_site_of_gaps_is_no_padding(tmp_path):
    rows = ["HWg.-NF", "HY..-NQ"]
    (path := tmp_path / "a.sto").write_text(f"# STOCKHOLM 1.0\na {rows[0]}\nb {rows[1]}\n//\n")
    assert quick(path).n_features_in_ == quick(rows).n_features_in_ == 5
    lossy = Align.read(io.StringIO(f">a\n{rows[0]}\n>b\n{rows[1]}\n"), "a2m")
    with pytest.raises(ValueError, match="Pass the path"):
        quick(lossy)


def test_gaps_are_padding_only_where_they_pad_an_insertion():
    assert quick(["HWg-NF", "HYa-NQ"]).n_features_in_ == 5
    assert quick(["HWg-NF", "HY--NQ"]).n_features_in_ == 4


@pytest.mark.parametrize(
    ("names", "n_members"),
    [(["family_consensus", "a", "b"], 2), (["a_consensus", "b_consensus", "c"], 3)],
)
def test_only_a_familys_own_consensus_is_no_member(names, n_members, tmp_path):
    named = dict(zip(names, ["MKVALE", "MRVALD", "M-IALE"], strict=True))
    path = tmp_path / "a.fasta"
    path.write_text("".join(f">{name}\n{text}\n" for name, text in named.items()))
    model = quick(path)
    assert len(model.sequence_weights_) == len(model.energy(path)) == n_members
    assert len(quick(named).sequence_weights_) == len(model.energy(named)) == 3


def test_symbols_of_ones_own():
    assert quick(["ab.", "b.a"], alphabet="ab.").n_features_in_ == 3
    assert quick(["0101", "1010", "01?1"]).complete(["01?1"])[0] in ("0101", "0111")
    assert quick(["GGCAUUCGCC"] * 2 + ["GGCIUUCG*C"]).alphabet_ == "-ACGU"


def test_columns_of_gaps_do_not_make_sequences_alike():
    letters = np.full((50, 200), "-")
    letters[:, ::10] = np.random.default_rng(0).choice(list("ACGU"), (50, 20))
    assert quick(list(map("".join, letters))).n_effective_ == 50


def test_a_long_family_fitted_by_default_refuses_to_sample():
    model = PottsMachine(n_iter=1).fit(["ACDEFGHIKL" * 21, "CDEFGHIKLA" * 21])
    with pytest.raises(ValueError, match="solver='pcd'"):
        model.sample()


@pytest.mark.parametrize(
    "form", [np.array, pd.Series, pd.DataFrame, pl.Series, iter, lambda x: dict(enumerate(x))]
)
def test_every_container_gives_one_model(form):
    assert_array_equal(quick(form(PLAIN)).couplings_, quick(PLAIN).couplings_)


def test_t_is_u_and_ambiguous_letters_are_missing_values():
    model = quick(["ACGU", "AUGN", "AT-U", "CCGU"])
    assert model.alphabet_ == "-ACGU"
    assert_array_equal(model.energy(["ATGN", "acgu".upper()]), model.energy(["AUG-", "ACGT"]))
    assert quick(["ACGT", "ATGT"]).alphabet_ == "-ACGT"
    (filled,) = model.complete(["-N?U"])
    assert filled[::3] == "-U"
    assert not set(filled) & set("N?")


def test_bad_alignments_name_the_record(tmp_path):
    (tmp_path / "a.fa").write_text(">one\nMKVE\n>short\nMKV\n>three\nMKVD\n")
    with pytest.raises(ValueError, match="'short' has 3 match columns"):
        quick(tmp_path / "a.fa")
    with pytest.raises(ValueError, match="Column 2 of row 1 holds '7'"):
        quick(PLAIN).energy(["MKV-LE", "MK7-LE"])
    with pytest.raises(ValueError, match="in a list"):
        quick(PLAIN).energy("MKV-LE")
    (tmp_path / "a.aln").write_text("MKVE\nMKVD\n")
    with pytest.raises(ValueError, match="not one alignment in FASTA"):
        quick(tmp_path / "a.aln")


def test_results_by_residue(tmp_path):
    (tmp_path / "a.fa").write_text(">query/24-30\nMKggV-LE\n")
    model, record = quick(PLAIN), SeqIO.read(tmp_path / "a.fa", "fasta")
    assert_array_equal(model.residue_numbers(record), [24, 25, 28, 0, 29, 30])
    record.id = "query/30-24"
    assert_array_equal(model.residue_numbers(record), [30, 29, 26, 0, 25, 24])
    residues, columns = [0, 1, 4, 5, 6], [0, 1, 2, 4, 5]
    effects = model.mutation_effects(record, by_residue=True)
    assert_array_equal(effects[residues], model.mutation_effects(PLAIN[0])[columns])
    assert np.isnan(effects[2:4]).all()
    scores = model.contact_scores(record)[np.ix_(residues, residues)]
    assert_array_equal(scores, model.contact_scores()[np.ix_(columns, columns)])


@pytest.mark.parametrize("library", [pd, pl])
def test_a_survey(library):
    rng = np.random.default_rng(0)
    happy = rng.random(300) < 0.5
    answers = {
        "happy": np.where(happy, "yes", "no").tolist(),
        "mood": np.where(happy, "good", "bad").tolist(),
        "votes": [None, "yes", "no"] * 100,
    }
    model = PottsMachine(random_state=0).fit(library.DataFrame(answers))
    drawn = model.sample(500)
    assert isinstance(drawn, library.DataFrame)
    assert set(drawn["mood"]) == {"good", "bad"}
    assert ((drawn["happy"] == "yes") == (drawn["mood"] == "good")).mean() > 0.95
    filled = model.complete(library.DataFrame(answers | {"mood": [None] * 300}))
    assert list(filled["mood"]) == answers["mood"]
    assert set(filled["votes"]) <= {"yes", "no"}
    assert model.n_effective_ == 300


def test_parameters_go_through_the_text_format(tmp_path):
    model, path = quick(PLAIN), tmp_path / "params.dat"
    model.write_parameters(path)
    lines = [line.split() for line in path.read_text().splitlines()]
    assert len(lines) == 15 * 21**2 + 6 * 21
    assert lines[23][:5] == ["J", "0", "1", "A", "C"]
    assert np.float32(lines[23][5]) == model.couplings_[0, 1, 1, 2]
    assert lines[-1][:3] == ["h", "5", "Y"]
    loaded = PottsMachine.read_parameters(path)
    assert_array_equal(loaded.couplings_, model.couplings_)
    assert_allclose(loaded.energy(PLAIN), model.energy(PLAIN), rtol=1e-6)
    path.write_text("J 0 1 1 4 0.5\n" + "".join(f"h {i} {a} 0\n" for i in (0, 1) for a in range(5)))
    assert PottsMachine.read_parameters(path, alphabet="rna").couplings_[0, 1, 1, 4] == 0.5
    path.write_text("J 0 9 A C 1\nh 0 A 1\nh 1 C 1\n")
    with pytest.raises(ValueError, match="cannot be read"):
        PottsMachine.read_parameters(path)


def test_pictures(capsys):
    plt.switch_backend("agg")
    bases = np.random.default_rng(0).integers(4, size=(400, 8))
    bases[:, 7] = 3 - bases[:, 1]
    family = ["".join(row) for row in np.array(list("ACGU"))[bases]]
    model = PottsMachine(verbose=1, random_state=0).fit(family)
    assert "Pearson 0.9" in capsys.readouterr().err
    contacts = plot.ContactDisplay.from_estimator(model, np.eye(8, k=-6), n_pairs=1)
    assert (contacts.pairs_.tolist(), contacts.precision_) == ([[1, 7]], 1)
    with pytest.raises(ValueError, match="boolean"):
        plot.ContactDisplay.from_estimator(model, np.full((8, 8), 4.5))
    image = plot.MutationDisplay.from_estimator(model, family[0], by_residue=True).im_
    assert_array_equal(image.get_array().T, model.mutation_effects(family[0]))
    assert image.get_extent()[:2] == [0.5, 8.5]
    assert plot.PairsDisplay.from_estimator(model, family).pearson_ > 0.9
    second = plot.HistoryDisplay.from_estimator(model).figure_.axes[1]
    assert_array_equal(second.lines[0].get_ydata(), model.history_["pearson"])
    plt.close("all")
