import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mmengine import Config
from support import CONFIGS

from mmcil.errors import InputError
from mmcil.scenario import ClassList, Scenario, Selection
from mmcil.scenario.selection import partition

VOC = ClassList(dict(enumerate(["background", *(f"class {n}" for n in range(1, 21))])))
ADE = ClassList({n: f"class {n}" for n in range(1, 151)})
PETS = ClassList(dict(enumerate(["background", "cat", "Dog ", "cow"])))
class_sets = st.lists(st.frozensets(st.integers(0, 6), max_size=4), max_size=60)


def ade_scenario(**keys):
    return Scenario.from_config(
        {**Config.fromfile(CONFIGS / "_base_/scenarios/ade.py").scenario, **keys}
    )


def select(scenario, classes, sets, names):
    steps = range(len(scenario.class_groups(classes)))
    return [scenario.selection(classes, step).train(sets, names) for step in steps]


def test_voc_selection_equals_every_published_split(shared):
    present = json.loads((shared / "data/protocols/voc_train_aug_classes.json").read_text())
    splits = json.loads((shared / "data/protocols/voc_published_splits.json").read_text())
    names, sets = list(present), [set(classes) for classes in present.values()]
    assert {"15-5_overlapped", "15-5_disjoint"} <= splits.keys()
    for key, published in splits.items():
        task, setting = key.split("_")
        chosen = select(Scenario(task=task, setting=setting), VOC, sets, names)
        assert [sorted(names[i] for i in step) for step in chosen] == [sorted(s) for s in published]


ADE_COUNTS = {
    ("100-50", "A", "100-50"): [13452, 6744],
    ("100-50", "B", "100-50b"): [10375, 9821],
    ("100-10", "A", "100-10"): [13452, 1130, 1200, 1366, 1550, 1498],
    ("100-10", "B", "100-10b"): [10375, 1362, 1346, 2084, 2609, 2420],
    ("50-50", "A", "50"): [8219, 6384, 5593],
    ("50-50", "B", "50b"): [6659, 7483, 6054],
}


@pytest.mark.parametrize(("task", "order", "folder"), ADE_COUNTS)
def test_ade_index_files_give_the_published_counts(shared, task, order, folder):
    files = str(shared / "data/protocols/ade" / folder)
    names = [f"ADE_train_{number:08}" for number in range(1, 20211)]
    everything = [frozenset(ADE.names)] * len(names)
    chosen = select(ade_scenario(task=task, order=order, index_files=files), ADE, everything, names)
    assert list(map(len, chosen)) == ADE_COUNTS[task, order, folder]


def test_ade_class_orders():
    assert ade_scenario(task="100-50").class_groups(ADE)[1] == list(range(101, 151))
    base, *tens = ade_scenario(task="100-10", order="B").class_groups(ADE)
    assert tens == [
        [11, 16, 50, 64, 66, 73, 89, 92, 145, 146],
        [30, 37, 51, 52, 72, 85, 98, 114, 115, 138],
        [2, 35, 65, 97, 110, 111, 112, 118, 124, 141],
        [4, 7, 15, 41, 67, 78, 79, 88, 108, 139],
        [17, 20, 59, 68, 83, 94, 102, 122, 127, 137],
    ]
    first, second, last = ade_scenario(task="50-50", order="B").class_groups(ADE)
    assert first == [
        1, 9, 14, 18, 22, 24, 25, 27, 28, 29, 32, 38, 42, 45, 46, 47, 48, 49, 54, 56, 58, 61, 62,
        63, 69, 74, 75, 76, 77, 81, 82, 84, 90, 93, 96, 100, 103, 104, 109, 117, 119, 121, 123,
        128, 129, 130, 134, 135, 136, 144,
    ]  # fmt: skip
    assert sorted(first + second) == base
    assert last == sorted(class_id for ten in tens for class_id in ten)
    assert len(ade_scenario(task="100-50").make_steps(ADE)[-1].outputs) == 151


def test_index_files_count_among_sorted_names_and_must_fit(tmp_path):
    def choose(*steps):
        for step, positions in enumerate(steps):
            np.save(tmp_path / f"train-{step}.npy", np.array(positions))
        scenario = Scenario(steps=[[1], [2]], setting="partitioned", index_files=str(tmp_path))
        return select(scenario, PETS, [{2}, {1}, {1, 2}], ["c", "a", "b"])

    with pytest.raises(InputError, match="1 files for 2 steps"):
        choose([0])
    assert choose([0], [1, 2]) == [[1], [0, 2]]
    with pytest.raises(InputError, match="lists image 3, but the data set has 3"):
        choose([0], [3])
    with pytest.raises(InputError, match=r"train-1\.npy lists 1 images with no class of step 1"):
        choose([0], [0])


def test_partition_follows_need_and_rarity():
    # Class 1 is in four images, class 2 in three. Scores: 121.75 vs 122.33, then 121.75 vs 82.33,
    # then 91.75 vs 82.33.
    assert partition([{1, 2}, {1, 2}, {1, 2}, {1}, {0}], [[1], [2]]) == [[1, 2, 3], [0]]


@given(class_sets)
def test_partition_uses_each_image_once(sets):
    groups = [[1, 2], [3], [4, 5]]
    parts = partition(sets, groups)
    usable = [i for i, present in enumerate(sets) if present & {1, 2, 3, 4, 5}]
    assert sorted(image for part in parts for image in part) == usable
    assert all(
        sets[i] & set(group) for group, part in zip(groups, parts, strict=True) for i in part
    )


@given(class_sets, st.sampled_from(["overlapped", "disjoint", "partitioned"]))
def test_held_out_images_are_never_trained_on(sets, setting):
    classes, names = ClassList({n: f"c{n}" for n in range(7)}), list(map(str, range(len(sets))))
    scenario = Scenario(steps=[[1, 2], [3], [4]], setting=setting, holdout=0.2, background=0)
    trained = select(scenario, classes, sets, names)
    held = set(scenario.selection(classes, 2).held_out(sets, names))
    assert held.isdisjoint(image for step in trained for image in step)
    whole = select(
        Scenario(steps=scenario.steps, setting=setting, background=0), classes, sets, names
    )
    assert [sorted(set(step) - held) for step in whole] == trained
    assert len(whole[0]) - len(trained[0]) == round(0.2 * len(whole[0]))


def test_each_step_holds_out_a_fifth():
    sets = [{1}] * 50 + [{1, 2}] * 20 + [{2}] * 30
    names = list(map(str, range(100)))
    rule = Selection(1, [[1], [2]], holdout=0.2, holdout_labels="step")
    assert (len(rule.train(sets, names)), len(rule.held_out(sets, names))) == (40, 10)


def test_classes_are_found_by_name_in_any_case_or_by_id():
    first, second = Scenario(steps=[["COW", 1], ["dog"]]).make_steps(PETS)
    assert second.names == ["background", "cow", "cat", "Dog"]
    assert (second.old, second.new, second.supervised, second.old_classes) == ([3, 1], [2], [2], 3)
    assert (first.new, first.scored, first.old_classes) == ([], [0, 3, 1], 0)
    assert Scenario(steps=[[1]], background_in_means=True).make_steps(PETS)[0].old == [0, 1]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (dict(steps=[["cat"], ["Dogg"]]), "unknown class 'Dogg'. Did you mean 'Dog'"),
        (dict(steps=[[1], [9]]), "id from 0 to 3"),
        (dict(steps=[["cat"], [1]]), "'cat' twice"),
        (dict(steps=[[0, 1]]), "lists the background"),
        (dict(steps=[[1], []]), "non-empty list"),
        (dict(steps=["cat", "dog"]), "non-empty list"),
        (dict(task="2-2"), "does not split 3 classes"),
        (dict(), "scenario.task is None"),
        (dict(task="2-1", seting="disjoint"), "scenario.seting. Did you mean 'setting'"),
        (dict(task="2-1", setting="overlap"), "scenario.setting is 'overlap'"),
        (dict(task="2-1", order="B"), "scenario.order is 'B'"),
        (dict(task="2-1", holdout=20), "scenario.holdout"),
        (dict(task="3-1", background=None, void="background"), "no background class"),
    ],
)
def test_bad_scenarios_name_the_key(keys, message):
    with pytest.raises(InputError, match=message):
        Scenario.from_config(keys).make_steps(PETS)
