"""A TomoPy script, line by line in backray: python examples/from_tomopy.py SCAN.h5"""

import sys

import backray

# proj, flat, dark, theta = dxchange.read_aps_32id(path)
scan = backray.read(sys.argv[1])
if scan.flats is None or scan.theta is None:
    sys.exit("this example needs a scan with flats and angles")

# proj = tomopy.minus_log(tomopy.normalize(proj, flat, dark))
projections = backray.normalize(scan.projections, scan.flats, scan.darks)

# proj = tomopy.remove_all_stripe(proj)
projections = backray.remove_rings(projections)

# center = tomopy.find_center_vo(proj)
center = backray.find_center(projections, scan.theta)

# volume = tomopy.recon(proj, theta, center, algorithm="gridrec", filter_name="shepp")
# volume = tomopy.circ_mask(volume, axis=0)
volume = backray.fbp(projections, scan.theta, center, method="fourier", filter="shepp-logan")

print(f"centre {center}, volume {volume.shape}, largest value {volume.max():.4f} per pixel")
