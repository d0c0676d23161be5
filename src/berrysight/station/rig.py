"""The rig's settings: one TOML file. See docs/station.md."""

import math
from pathlib import Path
from typing import Annotated, Any, Literal

import tomlkit
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from tomlkit.exceptions import TOMLKitError

from berrysight.core.errors import UsageError
from berrysight.core.files import written_aside
from berrysight.runtime.modelfile import SHIPPED
from berrysight.seedlings.turntable_view import TurntableView

FORMAT_VERSION = 1
Side = Literal["left", "right"]
Degrees = Annotated[float, Field(ge=-360, le=360)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class CameraSettings(_Section):
    source: int | str  # a USB camera's number, "realsense", a stream's address or a video file
    width: int = Field(default=640, ge=64)
    height: int = Field(default=480, ge=64)
    field_of_view_deg: float = Field(default=55.0, ge=5, le=140)  # across the picture's width
    right_azimuth_deg: Degrees = 0.0  # where the camera's right lies in the machine's frame
    max_age_s: float = Field(default=0.3, gt=0, le=2)


class TableSettings(_Section):
    kind: Literal["dynamixel", "plc"]
    port: str = ""
    baud: int = 57600
    servo_id: int = Field(default=1, ge=0, le=252)
    speed_deg_s: float = Field(default=180.0, ge=10, le=720)
    acceleration_deg_s2: float = Field(default=1800.0, ge=50, le=20000)

    @model_validator(mode="after")
    def _has_port(self) -> "TableSettings":
        if self.kind == "dynamixel" and not self.port:
            raise ValueError('a Dynamixel needs a port, such as "COM3" or "/dev/ttyUSB0"')
        return self


class CycleSettings(_Section):
    method: Literal["fit", "best-view"] = "fit"
    target: Side = "right"  # when the PLC does not choose
    right_deg: Degrees = 0.0
    left_deg: Degrees = 180.0
    tolerance_deg: float = Field(default=11.05, ge=3, le=45)
    deadline_s: float = Field(default=5.0, gt=0, le=60)


class ModbusSettings(_Section):
    host: str = Field(default="127.0.0.1", min_length=1)
    port: int = Field(default=5020, ge=1, le=65535)
    heartbeat_timeout_s: float = Field(default=1.0, gt=0, le=10)


class Calibration(_Section):
    width: int
    height: int
    axis_x_px: float
    tilt_deg: Degrees
    roll_deg: Degrees
    mirrored: bool
    clockwise: bool
    lag_s: float = Field(ge=-0.5, le=1)


class Rig(_Section):
    format: Literal[1]
    model: str = "stem-lite"
    device: str = "auto"
    log: str = "station-log.jsonl"
    camera: CameraSettings
    table: TableSettings
    cycle: CycleSettings = CycleSettings()
    modbus: ModbusSettings = ModbusSettings()
    calibration: Calibration | None = None

    def nominal_view(self, width: int, height: int) -> TurntableView:
        """A first guess, for a camera that is not calibrated yet."""
        focal_px = width / 2 / math.tan(math.radians(self.camera.field_of_view_deg) / 2)
        return TurntableView(width, height, focal_px, width / 2)

    def view(self) -> TurntableView:
        if not (found := self.calibration):
            raise UsageError("the rig is not calibrated: run `berrysight station calibrate` first")
        focal_px = self.nominal_view(found.width, found.height).focal_px
        return TurntableView(focal_px=focal_px, **found.model_dump(exclude={"lag_s"}))

    def target_deg(self, side: Side | None) -> float:
        """In the machine's frame."""
        return (
            self.cycle.left_deg if (side or self.cycle.target) == "left" else self.cycle.right_deg
        )


def _read(path: Path) -> tomlkit.TOMLDocument:
    try:
        return tomlkit.parse(path.read_text("utf-8-sig"))
    except (OSError, UnicodeDecodeError, TOMLKitError) as error:
        raise UsageError(f"{path} cannot be read as a UTF-8 TOML file: {error}") from None


def load_rig(path: Path) -> Rig:
    """Paths in the file are relative to the file."""
    settings: dict[str, Any] = _read(path).unwrap()
    if isinstance(settings.get("format"), int) and settings["format"] > FORMAT_VERSION:
        raise UsageError(f"{path} has a newer rig format: upgrade berrysight")
    try:
        rig = Rig.model_validate(settings)
    except ValidationError as error:
        lines = [f"  {'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()]
        raise UsageError("\n".join([f"{path} is not a valid rig file:", *lines])) from None
    camera, beside = rig.camera, path.parent
    if isinstance(camera.source, str) and (beside / camera.source).is_file():
        camera = camera.model_copy(update={"source": str(beside / camera.source)})
    model = rig.model if rig.model in SHIPPED else str(beside / rig.model)
    return rig.model_copy(update={"model": model, "log": str(beside / rig.log), "camera": camera})


def save_calibration(path: Path, calibration: Calibration) -> None:
    """Replaces the `[calibration]` table, keeping the rest of the file and its comments."""
    document = _read(path)
    document["calibration"] = calibration.model_dump()
    with written_aside(path) as aside:
        aside.write_text(tomlkit.dumps(document), "utf-8")
