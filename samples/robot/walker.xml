<!-- A robot with four legs. Each has a hip and a knee, with a motor in both. -->
<mujoco model="walker">
  <option timestep="0.002"/>
  <default>
    <joint axis="0 1 0" damping="0.5" armature="0.02"/>
    <geom type="capsule" size="0.025" contype="1" conaffinity="0"/>
    <motor ctrlrange="-30 30"/>
  </default>
  <worldbody>
    <geom name="floor" type="plane" size="0 0 1" conaffinity="1"/>
    <body name="trunk" pos="0 0 0.44">
      <freejoint/>
      <geom fromto="-0.25 0 0 0.25 0 0" size="0.06"/>
      <body pos="0.25 0.13 0">
        <joint name="front_left_hip"/>
        <geom fromto="0 0 0 0 0 -0.2"/>
        <body pos="0 0 -0.2">
          <joint name="front_left_knee"/>
          <geom fromto="0 0 0 0 0 -0.2"/>
        </body>
      </body>
      <body pos="0.25 -0.13 0">
        <joint name="front_right_hip"/>
        <geom fromto="0 0 0 0 0 -0.2"/>
        <body pos="0 0 -0.2">
          <joint name="front_right_knee"/>
          <geom fromto="0 0 0 0 0 -0.2"/>
        </body>
      </body>
      <body pos="-0.25 0.13 0">
        <joint name="back_left_hip"/>
        <geom fromto="0 0 0 0 0 -0.2"/>
        <body pos="0 0 -0.2">
          <joint name="back_left_knee"/>
          <geom fromto="0 0 0 0 0 -0.2"/>
        </body>
      </body>
      <body pos="-0.25 -0.13 0">
        <joint name="back_right_hip"/>
        <geom fromto="0 0 0 0 0 -0.2"/>
        <body pos="0 0 -0.2">
          <joint name="back_right_knee"/>
          <geom fromto="0 0 0 0 0 -0.2"/>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <motor joint="front_left_hip"/>
    <motor joint="front_left_knee"/>
    <motor joint="front_right_hip"/>
    <motor joint="front_right_knee"/>
    <motor joint="back_left_hip"/>
    <motor joint="back_left_knee"/>
    <motor joint="back_right_hip"/>
    <motor joint="back_right_knee"/>
  </actuator>
</mujoco>
