# Needs the dinov2 extra.
features: [dinov2]
seed: 0:3
