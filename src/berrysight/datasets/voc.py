"""Pascal VOC: an XML file a photo. Keypoints, which VOC lacks, go in `<keypoint>` elements."""

from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, ParseError, SubElement, indent

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from berrysight.datasets import name_lists
from berrysight.datasets.builder import DatasetBuilder
from berrysight.datasets.dataset import Dataset
from berrysight.datasets.reading import (
    LabelError,
    PhotoIndex,
    bounds,
    number,
    read_bytes,
    read_text,
    split_named,
    split_of,
)

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_MAX_BYTES = 8_000_000


def read(root: Path, files: Sequence[Path], builder: DatasetBuilder) -> None:
    documents = {}
    for file in files:
        with builder.at(file):
            documents[file] = _parse(file)
    names = (
        p.findtext("name", "") for d in documents.values() for p in d.iterfind("object/keypoint")
    )
    name_lists.read(root, builder, names)
    index, listed = PhotoIndex(root), _image_sets(root, builder)
    for file, document in documents.items():
        with builder.at(file):
            # The file's own name comes first: `filename` goes stale when photos are renamed.
            written = document.findtext("filename", "").strip()
            photo = (
                index.find(file, file.stem + Path(written).suffix)
                if Path(written).stem == file.stem
                else None
            )
            photo = photo or index.find(file, file.stem) or index.find(file, written)
            if photo is None:
                builder.note("has no photo")
                continue
            size = [document.findtext(f"size/{side}", "").strip() for side in ("width", "height")]
            if sample := builder.open(photo, listed.get(file.stem) or split_of(photo, root), size):
                for thing in document.iterfind("object"):
                    with builder.at(file):
                        box = bounds([number(_text(thing, f"bndbox/{c}")) for c in _CORNERS])
                        points = name_lists.in_order(
                            map(_point, thing.iterfind("keypoint")), builder
                        )
                        builder.add(sample, builder.class_id(_text(thing, "name")), box, points)
    builder.add_unlabelled(
        [p for p in index.photos if not p.parent.name.startswith("Segmentation")], root
    )


def _parse(file: Path) -> Element:
    try:
        document = fromstring(read_bytes(file, _MAX_BYTES).lstrip(b" \t\r\n"))
    except ParseError as error:
        raise LabelError(f"not valid XML: {error}", error.position[0]) from None
    except DefusedXmlException:
        raise LabelError("XML entities are refused, since they can exhaust memory") from None
    except (LookupError, ValueError):
        raise LabelError("the XML's encoding cannot be read: save it as UTF-8") from None
    for element in document.iter():
        element.tag = element.tag.rpartition("}")[2]  # without its namespace
    if document.tag != "annotation":
        raise LabelError(
            f"<{document.tag}> is not Pascal VOC; from CVAT, export as PASCAL VOC or COCO"
        )
    return document


def _text(element: Element, path: str) -> str:
    if text := element.findtext(path, "").strip():
        return text
    raise LabelError(f"an <{element.tag}> has no <{path}>")


def _point(element: Element) -> tuple[str, list[float]]:
    return _text(element, "name"), [number(_text(element, tag)) for tag in ("x", "y", "visibility")]


def _image_sets(root: Path, builder: DatasetBuilder) -> dict[str, str]:
    """The split of each file stem that `ImageSets/Main` lists."""
    splits: dict[str, str] = {}
    for file in sorted(root.glob("**/ImageSets/Main/*.txt")):
        with builder.at(file):
            if split := split_named(file.stem):
                splits |= {Path(line.strip()).name: split for line in read_text(file).splitlines()}
    return splits


def _append(parent: Element, tag: str, **children: object) -> Element:
    element = SubElement(parent, tag)
    for name, value in children.items():
        SubElement(element, name).text = (
            f"{round(value, 3):.10g}" if isinstance(value, float) else str(value)
        )
    return element


def write(dataset: Dataset, out: Path) -> None:
    name_lists.write(dataset, out)
    for sample in (s for s in dataset.samples if s.labelled):
        document, labels = Element("annotation"), sample.labels
        SubElement(document, "filename").text = sample.path.name
        _append(document, "size", width=sample.width, height=sample.height, depth=3)
        for i, box in enumerate(labels.xyxy.tolist()):
            name = dataset.classes[labels.class_ids[i]]
            thing = _append(document, "object", name=name, truncated=0, difficult=0)
            _append(thing, "bndbox", **dict(zip(_CORNERS, box, strict=True)))
            for name, (x, y, seen) in zip(
                dataset.keypoints, labels.keypoints[i].tolist(), strict=True
            ):
                _append(thing, "keypoint", name=name, x=x, y=y, visibility=seen)
        indent(document)
        ElementTree(document).write(sample.path.with_suffix(".xml"), "utf-8")
