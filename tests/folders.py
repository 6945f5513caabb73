"""Writes four small labelled images in each format, as users' tools do."""

import json

import numpy as np
from PIL import Image

SIZE = (48, 32)
NAMES = ("a", "b", "c", "d")
COLOURS = [(0, 0, 0), (200, 30, 30), (30, 90, 220)]
# Per class, the corners of its one object in each image.
BOXES = {"box": (4, 2, 20, 12), "disc": (28, 16, 40, 28)}
PIXELS = {"background": 4 * (48 * 32 - 160 - 144), "box": 4 * 160, "disc": 4 * 144}
CLEAN_MASKS = {name: {"images": 4, "pixels": pixels} for name, pixels in PIXELS.items()}
CLEAN_BOXES = {name: {"images": 4, "boxes": 4} for name in BOXES}


def mask():
    labels = np.zeros(SIZE[::-1], np.uint8)
    for class_id, (left, top, right, bottom) in enumerate(BOXES.values(), 1):
        labels[top:bottom, left:right] = class_id
    return labels


def polygon(box):
    left, top, right, bottom = box
    return [left, top, right, top, right, bottom, left, bottom]


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, np.ndarray):
        Image.fromarray(content).save(path)
    else:
        path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
    return path


def write_images(folder, names=NAMES):
    for name in names:
        put(folder / f"{name}.jpg", np.array(COLOURS, np.uint8)[mask()] + ord(name[0]) % 16)


def write_masks(root):
    write_images(root / "images")
    put(root / "classes.txt", "background\nbox\ndisc\n")
    for name in NAMES:
        put(root / f"masks/{name}.png", mask())


def write_voc(root):
    write_images(root / "JPEGImages")
    put(root / "classes.txt", "box\ndisc\n")
    objects = "".join(
        f"<object><name>{name}</name><difficult>0</difficult><bndbox>"
        + "".join(
            f"<{k}>{v + 1}</{k}>"
            for k, v in zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True)
        )
        + "</bndbox></object>"
        for name, box in BOXES.items()
    )
    size = "<size><width>48</width><height>32</height></size>"
    for name in NAMES:
        put(root / f"Annotations/{name}.xml", f"<annotation>{size}{objects}</annotation>")


def coco(names=NAMES):
    images = [dict(id=i, file_name=f"{n}.jpg", width=48, height=32) for i, n in enumerate(names, 1)]
    objects = [
        dict(
            image_id=image["id"],
            category_id=c,
            bbox=[*b[:2], b[2] - b[0], b[3] - b[1]],
            area=1,
            segmentation=[polygon(b)],
        )
        for image in images
        for c, b in enumerate(BOXES.values(), 1)
    ]
    categories = [dict(id=c, name=name) for c, name in enumerate(BOXES, 1)]
    annotations = [dict(found, id=number) for number, found in enumerate(objects, 1)]
    return dict(images=images, annotations=annotations, categories=categories)


def write_coco(root):
    write_images(root / "images")
    put(root / "classes.txt", "box\ndisc\n")
    put(root / "annotations.json", coco())


def write_roboflow(root):
    for split, names in (("train", "abc"), ("valid", "a")):
        write_images(root / split, names)
        content = coco(names)
        content["categories"].insert(0, dict(id=0, name="box", supercategory="none"))
        put(root / split / "_annotations.coco.json", content)


def write_cvat(root):
    write_images(root / "images/default")
    put(root / "annotations/instances_default.json", coco())


def write_labelme(root):
    write_images(root)
    shapes = [
        dict(label=name, shape_type="polygon", points=np.reshape(polygon(box), (4, 2)).tolist())
        for name, box in BOXES.items()
    ]
    for name in NAMES:
        put(root / f"{name}.json", dict(shapes=shapes, imageWidth=48, imageHeight=32))


def write_yolo(root, polygons=True):
    put(root / "data.yaml", "path: .\nnames:\n  0: box\n  1: disc\n")
    lines = []
    for index, (left, top, right, bottom) in enumerate(BOXES.values()):
        values = [(left + right) / 2, (top + bottom) / 2, right - left, bottom - top]
        values = polygon((left, top, right, bottom)) if polygons else values
        lines.append(f"{index} " + " ".join(str(v / SIZE[i % 2]) for i, v in enumerate(values)))
    for split, names in (("train", "abc"), ("val", "d")):
        write_images(root / "images" / split, names)
        for name in names:
            put(root / f"labels/{split}/{name}.txt", "\r\n".join(lines) + "\r\n\r\n")


def write_cvat_xml(root):
    write_images(root / "images")
    shapes = [
        f'<polygon label="{name}" points="{x0},{y0};{x1},{y0};{x1},{y1};{x0},{y1}"/>'
        for name, (x0, y0, x1, y1) in BOXES.items()
    ]
    images = [
        [f'<image name="{name}.jpg" width="48" height="32">', *shapes, "</image>"] for name in NAMES
    ]
    lines = ["<annotations>", *(line for image in images for line in image), "</annotations>"]
    put(root / "annotations.xml", "\n".join(lines))


def studio_task(name, regions):
    size = dict(original_width=48, original_height=32)
    results = [dict(size, type=kind, value=value) for kind, value in regions]
    return dict(
        data=dict(image=f"/data/upload/1/0a1b2c3d-{name}.jpg"), annotations=[dict(result=results)]
    )


def write_label_studio(root):
    write_images(root / "images")
    regions = [
        (
            "polygonlabels",
            dict(
                polygonlabels=[name],
                points=(np.reshape(polygon(box), (4, 2)) * 100 / SIZE).tolist(),
            ),
        )
        for name, box in BOXES.items()
    ]
    put(root / "project-1.json", [studio_task(name, regions) for name in NAMES])


def write_tags(root, text="image,box,disc\na.jpg,1,0\nb.jpg,0,1\nc.jpg,1,1\nd.jpg,0,0\n"):
    write_images(root / "images")
    put(root / "classes.txt", "box\ndisc\n")
    put(root / "tags.csv", text)


def as_windows_saves(root):
    for path in root.rglob("*"):
        if path.suffix in (".txt", ".csv", ".json", ".xml", ".yaml", ".names"):
            text = path.read_text("utf-8-sig").replace(",", ";" if path.suffix == ".csv" else ",")
            path.write_text(text + "\n\n", "utf-8-sig", newline="\r\n")
