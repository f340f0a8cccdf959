from datetime import date, timedelta

import numpy as np
import pytest
from cohort.cohort_factories import write_image, write_rows

from gashap.cohort.readers.detection import read_listing
from gashap.config.resolution import resolve_settings
from gashap.errors import GashapError

CONVERTER, CONTROL = "901_S_0007", "902_S_10008"
# Subject, enrolment group, the collection's visit code, scan date, VISCODE2, diagnosis
VISITS = [
    (CONVERTER, "LMCI", "v02", date(2011, 1, 20), "bl", "MCI"),
    (CONVERTER, "LMCI", "v11", date(2012, 2, 15), "m12", "MCI"),
    (CONVERTER, "LMCI", "v21", date(2013, 2, 15), "m24", "AD"),
    (CONTROL, "CN", "sc", date(2006, 3, 14), "bl", "CN"),
    (CONTROL, "CN", "m36", date(2009, 4, 14), "m36", "MCI"),
]
EXPECTED_GROUPS = [visit[-1] for visit in VISITS]


def write_download(root, visits=VISITS):
    rows = []
    for image_id, (subject, group, code, scan_date, *_) in enumerate(visits, start=100):
        write_image(root / f"ADNI/{subject}/MPRAGE/{scan_date}_10_00_00.0/I{image_id}/{image_id}.nii")
        row = {"Image Data ID": f"I{image_id}", "Subject": subject, "Group": group, "Visit": code}
        rows.append(row | {"Description": "MPRAGE", "Acq Date": f"{scan_date:%m/%d/%Y}"})
    return write_rows(root / "collection.csv", rows)


def read_download(root, **config):
    listing = read_listing(root, resolve_settings({"cohort": root, **config}))
    assert not listing.problems
    return listing


def get_groups(root, **config):
    scans = read_download(root, **config).scans
    return [scan.group for scan in sorted(scans, key=lambda scan: scan.path.name)]


def make_adnimerge_row(subject, group, code, scan_date, month_code, diagnosis):
    return {
        "RID": int(subject[6:]),
        "PTID": subject,
        "VISCODE": month_code,
        "EXAMDATE": scan_date + timedelta(days=20),
        "DX_bl": group,
        "DX": diagnosis.replace("AD", "Dementia"),
        "IMAGEUID": 100 if code == "v02" else "",
    }


def make_dxsum_row(subject, group, code, scan_date, month_code, diagnosis):
    row = {"ID": 7, "RID": int(subject[6:]), "VISCODE": code.replace("v02", "v03"), "VISCODE2": month_code}
    row |= {"EXAMDATE": f"{scan_date:%m/%d/%Y}", "DXCURREN": "-4.0", "DXCHANGE": "", "DIAGNOSIS": ""}
    if subject == CONVERTER:
        return row | {"DXCHANGE": {"MCI": 2, "AD": 5}[diagnosis]}
    return row | ({"DXCURREN": 1} if diagnosis == "CN" else {"DIAGNOSIS": "2.0"})


ROW_FACTORIES = {
    "adnimerge": make_adnimerge_row,
    "dxsum": make_dxsum_row,
    "by_code": lambda subject, _, code, *rest: {"subject": subject, "visit": code, "group": rest[-1]},
    "by_date": lambda subject, _, __, scan_date, *rest: {
        "PTID": subject,
        "date": scan_date,
        "diagnosis": rest[-1],
    },
}


def write_diagnoses(root, table_type, visits=VISITS):
    return write_rows(root / f"{table_type}.csv", [ROW_FACTORIES[table_type](*visit) for visit in visits])


@pytest.mark.parametrize("table_type", ROW_FACTORIES)
def test_read_adni_assigns_visit_diagnosis(tmp_path, table_type):
    collection = write_download(tmp_path / "download")
    path = write_diagnoses(tmp_path / "download", table_type)
    assert get_groups(tmp_path / "download") == EXPECTED_GROUPS
    path = path.rename(tmp_path / path.name)
    assert get_groups(tmp_path / "download", selection={"participants": path}) == EXPECTED_GROUPS
    path.rename(tmp_path / "download" / path.name)
    collection = collection.rename(tmp_path / collection.name)
    assert get_groups(tmp_path / "download", selection={"participants": collection}) == EXPECTED_GROUPS


@pytest.mark.parametrize("seed", range(4))
def test_read_adni_ignores_diagnosis_row_order(tmp_path, seed):
    rng = np.random.default_rng(seed)
    visits = [
        (f"900_S_{rid:04d}", "CN", f"v{year}1", date(2010 + year, 5, 20), f"m{12 * year}", diagnosis)
        for rid in range(1, 5)
        for year, diagnosis in enumerate(rng.choice(["CN", "MCI", "AD"], 3).tolist(), start=1)
    ]
    write_download(tmp_path, visits)
    for table_type in rng.choice(["adnimerge", "by_code", "by_date"], 2, replace=False):
        write_diagnoses(tmp_path, table_type, [visits[index] for index in rng.permutation(len(visits))])
    assert get_groups(tmp_path) == [visit[-1] for visit in visits]


def test_read_adni_uses_enrollment_group_only_at_baseline(tmp_path):
    write_download(tmp_path)
    write_diagnoses(tmp_path, "adnimerge", [VISITS[0], (*VISITS[1][:-1], ""), VISITS[2]])
    assert get_groups(tmp_path) == ["MCI", "AD", "CN"]
    assert [(row.session, row.reason[:26]) for row in read_download(tmp_path).left_out] == [
        ("v11", "no diagnosis for the visit"),
        ("m36", "no diagnosis for the visit"),
    ]


def test_read_adni_leaves_out_conflicting_diagnoses(tmp_path):
    write_download(tmp_path)
    write_diagnoses(tmp_path, "dxsum")
    write_diagnoses(tmp_path, "by_code", [(*VISITS[1][:-1], "AD")])
    (row,) = read_download(tmp_path).left_out
    assert (row.session, row.reason) == ("v11", "the visit has conflicting diagnoses: AD and MCI")


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ({"case": "LMCI"}, ["LMCI", "LMCI", "AD", "CN", "MCI"]),
        ({"case": "Dementia", "label": "DX"}, ["MCI", "MCI", "Dementia", "CN", "MCI"]),
        ({"label": "Group"}, ["LMCI", "LMCI", "LMCI", "CN", "CN"]),
        ({"label": "DX_bl"}, ["LMCI", "LMCI", "LMCI", "CN", "CN"]),
    ],
)
def test_read_adni_applies_label_and_case_settings(tmp_path, config, expected):
    write_download(tmp_path)
    write_diagnoses(tmp_path, "adnimerge")
    assert get_groups(tmp_path, **config) == expected


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"RID": 7, "VISCODE": "bl", "DIAGNOSIS": 4}, "DIAGNOSIS is '4', but ADNI's codes are 1 to 3"),
        ({"RID": 7, "VISCODE": "bl", "DXCHANGE": "#REF!"}, "DXCHANGE is '#REF!', but ADNI's codes"),
        ({"PTID": "P7", "VISCODE": "bl", "DX": "CN"}, "'P7' is neither an ADNI subject ID"),
        ({"PTID": CONVERTER, "date": "01/09/2011", "DX": "CN"}, "the diagnosis of image I100 depends"),
        ({"PTID": CONVERTER, "visit": "second", "DX": "CN"}, "the visit 'second' is not one of"),
    ],
)
def test_read_adni_rejects_invalid_diagnosis_table(tmp_path, row, message):
    write_download(tmp_path)
    write_rows(tmp_path / "diagnoses.csv", [row])
    with pytest.raises(GashapError, match=f"diagnoses.csv, row 2: {message}"):
        read_download(tmp_path)
