import pytest

from anyview import AnyviewError
from anyview.action.data.clip_list import read_clip_list
from anyview.action.data.clips import Clip
from anyview.action.data.datasets import find_clips


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


@pytest.mark.parametrize(
    "text",
    [
        "path,label,camera\nclips/a b.mp4,sit down,1\nclips/é.mp4,walk,2\n",
        "\ufeffPath;LABEL;Camera\r\nclips/a b.mp4;sit down;1\r\nclips/é.mp4;walk;2",
        "Clips, 2026;;\n\n path ; label ; camera \n;;\n"
        ' clips\\a b.mp4 ; "sit\u00a0down"; 1 \n\nclips/é.mp4;walk;2;\n',
        "notes\tcamera\tlabel\tpath\rgood, clear\t1\tsit down\tclips/a b.mp4\r\t2\twalk\tclips/é.mp4\r",
    ],
)
def test_spreadsheet_forms_give_the_same_clips(tmp_path, text):
    (tmp_path / "list.csv").write_bytes(text.encode())
    assert read_clip_list(tmp_path / "list.csv") == [
        Clip(tmp_path / "clips/a b.mp4", ("sit down",), "1"),
        Clip(tmp_path / "clips/é.mp4", ("walk",), "2"),
    ]


@pytest.mark.parametrize("rows", ["a.mp4,swing|hit", "a.mp4,hit; swing", "a.mp4,swing\na.mp4,hit"])
def test_several_labels(tmp_path, rows):
    (tmp_path / "list.csv").write_text(f"path,label\n{rows}")
    assert read_clip_list(tmp_path / "list.csv") == [Clip(tmp_path / "a.mp4", ("hit", "swing"))]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"file,class\na,b", "no header row"),
        (b"path,label\n", "lists no clips"),
        (b"path,label\na.mp4,walk\nb.mp4,", "line 3: needs both"),
        (b"path,label\na.mp4,swing,hit", "line 2: more cells"),
        (b"path,label,label\na,b,c", "two columns"),
        (b"path,label\na.mp4,Walk\nb.mp4,walk", "both 'Walk' and 'walk'"),
        (b"path,label,camera\na.mp4,x,1\nb.mp4,y,1.0", "both '1' and '1.0'"),
        (b"path,label,camera\na.mp4,x,1\na.mp4,x,2", "another camera"),
        (b"path,label,start\na.mp4,x,1:75", "line 2, start: '1:75' is not a time"),
        (b"path,label,start,end\na.mp4,x,5,2", "not after the start"),
        (b"path,label,start_frame,end_frame\na.mp4,x,5,50", "'start_frame' is not read as a time"),
        (b"path,label,offset,duration\na.mp4,x,61,3", "'offset' is not read"),
        (b"path,label,frame\na.mp4,x,61\na.mp4,y,90", "another 'frame'"),
        (b"path,label,start,endMs\na.mp4,x,5,5000", "'endMs' is not read"),
        (b"path,label,start,duration\na.mp4,x,5,2", "'duration' is not read"),
        (b"path,label\n\xe9.mp4,walk", "CSV UTF-8"),
    ],
)
def test_ambiguous_lists_name_the_cause(tmp_path, content, cause):
    (tmp_path / "list.csv").write_bytes(content)
    with pytest.raises(AnyviewError, match=cause):
        read_clip_list(tmp_path / "list.csv")


@pytest.mark.parametrize(
    "names",
    [
        "start_time,end_time",
        "Start (s),Stop (s)",
        "startTime,endTime",
        "STARTTIME,ENDTIME",
        "from,to",
        "onset,offset",
        "t0,t1",
        "In,Out",
    ],
)
def test_other_names_for_the_times(tmp_path, names):
    (tmp_path / "list.csv").write_text(f"path,label,{names},sent to,gender\na.mp4,x,1,0:02.5,me,f")
    assert read_clip_list(tmp_path / "list.csv") == [Clip(tmp_path / "a.mp4", ("x",), start=1, end=2.5)]


def test_a_folder_per_class(tmp_path):
    touch(
        tmp_path, "walk/a.MP4", "walk/._a.MP4", "walk/a.jpg", "sit/take/1.png", "sit/take/2.png", "notes.txt"
    )
    assert find_clips(tmp_path).training == [
        Clip(tmp_path / "sit/take", ("sit",)),
        Clip(tmp_path / "walk/a.MP4", ("walk",)),
    ]


def cameras(split):
    return [{clip.camera for clip in part} for part in split]


def test_ntu_tests_on_camera_1_and_never_validates_on_it(tmp_path):
    touch(tmp_path, *(f"rgb/S001C00{c}P{p:03}R002A013_rgb.avi" for c in (1, 2, 3) for p in range(1, 31)))
    split = find_clips(tmp_path)
    assert cameras(split) == [{"C002", "C003"}, set(), {"C001"}]
    assert [len(part) for part in split] == [60, 0, 30]
    assert (split.test[2].labels, split.test[2].subject) == (("A013",), "P003")


def test_smarthome_splits_and_classes(tmp_path):
    touch(
        tmp_path,
        *(
            f"{label}_p02_r00_v02_c0{c}.mp4"
            for label in ("Drink.Fromcup", "Cook.Cleandishes")
            for c in range(1, 8)
        ),
    )
    assert cameras(find_clips(tmp_path, "cv1")) == [{"c01"}, {"c05"}, {"c02"}]
    assert cameras(find_clips(tmp_path, "cv2")) == [{"c01", "c03", "c04", "c06", "c07"}, {"c05"}, {"c02"}]
    assert {clip.labels for part in find_clips(tmp_path) for clip in part} == {("Drink.Fromcup",)}


def test_ntu_120_is_split_by_setup_and_takes_one_kind_of_file(tmp_path):
    kinds = "_rgb.avi", ".skeleton", "_ir.avi", "/MDepth-00000001.png"
    touch(tmp_path, *(f"S0{s}C00{c}P001R001A061{kind}" for s in (18, 19) for c in (1, 2) for kind in kinds))
    assert cameras(find_clips(tmp_path)) == [{"S018"}, set(), {"S019"}]
    for kind in kinds:
        test = find_clips(tmp_path).test
        assert [clip.path.name[20:] for clip in test] == [kind.partition("/")[0]] * 2
        for path in tmp_path.glob(f"*{kind}"):
            path.unlink()
