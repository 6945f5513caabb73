_base_ = ["published_recipe.py"]
scenario = dict(
    dataset="ade",
    setting="partitioned",  # The authors' split. Later papers use "overlapped".
    background="added",
    void="background",
    order="A",
    orders=dict(
        A=list(range(1, 151)),
        B=[
            1, 9, 14, 18, 22, 24, 25, 27, 28, 29, 32, 38, 42, 45, 46, 47, 48, 49, 54, 56, 58,
            61, 62, 63, 69, 74, 75, 76, 77, 81, 82, 84, 90, 93, 96, 100, 103, 104, 109, 117,
            119, 121, 123, 128, 129, 130, 134, 135, 136, 144,
            3, 5, 6, 8, 10, 12, 13, 19, 21, 23, 26, 31, 33, 34, 36, 39, 40, 43, 44, 53, 55, 57,
            60, 70, 71, 80, 86, 87, 91, 95, 99, 101, 105, 106, 107, 113, 116, 120, 125, 126,
            131, 132, 133, 140, 142, 143, 147, 148, 149, 150,
            11, 16, 50, 64, 66, 73, 89, 92, 145, 146,
            30, 37, 51, 52, 72, 85, 98, 114, 115, 138,
            2, 35, 65, 97, 110, 111, 112, 118, 124, 141,
            4, 7, 15, 41, 67, 78, 79, 88, 108, 139,
            17, 20, 59, 68, 83, 94, 102, 122, 127, 137,
        ],
    ),
    published=dict(train_images=20210, val_images=2000),
)  # fmt: skip
data_root = "data/ADEChallengeData2016"
train_dataloader = dict(
    dataset=dict(
        type="ADE20KDataset",
        reduce_zero_label=True,
        data_prefix=dict(img_path="images/training", seg_map_path="annotations/training"),
    ),
)
val_dataloader = dict(
    dataset=dict(
        type="ADE20KDataset",
        reduce_zero_label=True,
        data_prefix=dict(img_path="images/validation", seg_map_path="annotations/validation"),
    ),
)
train_cfg = dict(max_epochs=60)
