"""Records one step of mujoco_warp: `python -m tilec record.py FOLDER`."""

import sys
from pathlib import Path

import mujoco
import mujoco_warp
import tilec

walker = mujoco.MjModel.from_xml_path(str(Path(__file__).with_name("walker.xml")))
model = mujoco_warp.put_model(walker)
data = mujoco_warp.make_data(walker)

with tilec.recording(
    sys.argv[1],
    "step",
    qpos=data.qpos,
    qvel=data.qvel,
    ctrl=data.ctrl,
    centres=data.geom_xpos,
    turns=data.geom_xquat,
    sizes=model.geom_size,
):
    mujoco_warp.step(model, data)
