"""Grids in many CRSs, each placed where projections go wrong."""

from nearmost import geo

GEOSTATIONARY = "+proj=geos +h=35785831 +a=6378169 +b=6356583.8"
WORLD = (-2.1e7, -1.05e7, 2.1e7, 1.05e7)


def square(half, x=0, y=0):
    return x - half, y - half, x + half, y + half


GRIDS = {
    "arctic": ("EPSG:3413", square(4e6), (401, 401)),
    "antarctic": ("EPSG:3031", square(3e6), (300, 340)),
    "metres at the pole": ("EPSG:3413", square(150), (301, 301)),
    "ease north": ("EPSG:6931", square(9e6), (360, 360)),
    "ease at the pole": ("EPSG:6932", square(3000), (257, 257)),
    "laea with swapped axes": ("EPSG:3035", (2e6, 1e6, 7e6, 5.5e6), (330, 410)),
    "laea to the antipode": ("+proj=laea +lat_0=40 +lon_0=170 +ellps=WGS84", square(1.3e7), (400, 400)),
    "utm": ("EPSG:32633", (2e5, 5e6, 8e5, 5.6e6), (400, 400)),
    "utm on the date line": ("EPSG:32660", (6e5, 5e6, 9e5, 5.3e6), (300, 300)),
    "utm far outside its zone": ("EPSG:32633", (-9e6, 0, 9e6, 1.1e7), (250, 400)),
    "gauss-krueger with swapped axes": ("EPSG:31467", (3.3e6, 5.3e6, 3.7e6, 5.9e6), (300, 200)),
    "lambert in feet": ("EPSG:2263", (9e5, 1e5, 1.1e6, 3e5), (300, 300)),
    "lambert in grads from Paris": ("EPSG:27572", (0, 1.7e6, 1.2e6, 2.7e6), (250, 300)),
    "lambert round its apex": ("+proj=lcc +lat_1=30 +lat_2=60 +lat_0=90 +ellps=WGS84", square(5e6), (350, 350)),
    "albers": ("EPSG:5070", (-2.5e6, 0, 2.5e6, 3.3e6), (270, 400)),
    "south-oriented": ("EPSG:2053", square(1e5, 0, 2.9e6), (200, 200)),
    "krovak": ("EPSG:5514", (-9e5, -1.25e6, -4e5, -9e5), (210, 300)),
    "swiss": ("EPSG:2056", (2.48e6, 1.07e6, 2.84e6, 1.3e6), (200, 310)),
    "dutch": ("EPSG:28992", (0, 3e5, 2.8e5, 6.2e5), (320, 280)),
    "new zealand": ("EPSG:27200", (2e6, 5.3e6, 3e6, 6.8e6), (300, 200)),
    "oblique mercator": ("EPSG:3375", (2e5, 1e5, 7e5, 8e5), (280, 200)),
    "rotated pole": (
        "+proj=ob_tran +o_proj=longlat +o_lat_p=39.25 +lon_0=18 +R=6371229",
        (-60, -60, 60, 60),
        (300, 300),
    ),
    "disc": (GEOSTATIONARY, square(5.57e6), (464, 464)),
    "disc swept by x": (f"{GEOSTATIONARY} +sweep=x +lon_0=-137", (5.57e6, 5.57e6, -5.57e6, -5.57e6), (400, 400)),
    "limb": (GEOSTATIONARY, square(2e5, 3.85e6, 3.85e6), (400, 400)),
    "small globe": ("+proj=ortho +lat_0=50 +ellps=WGS84", square(4e8, 1.1e8, -0.7e8), (300, 300)),
    "off the globe": ("+proj=ortho +ellps=WGS84", square(1e6, 9e6), (70, 70)),
    "azimuthal equidistant": ("+proj=aeqd +lat_0=-33 +lon_0=151 +ellps=WGS84", square(2.1e7), (200, 200)),
    "gnomonic": ("+proj=gnom +lat_0=90 +R=6371000", square(3e7), (300, 300)),
    "mollweide": ("ESRI:54009", WORLD, (300, 600)),
    "sinusoidal": ("+proj=sinu +R=6371007.181", WORLD, (300, 600)),
    "robinson": ("ESRI:54030", WORLD, (250, 500)),
    "equal earth": ("EPSG:8857", WORLD, (250, 500)),
    "winkel tripel": ("+proj=wintri +R=6371000", (-1.2e7, -7e6, 1.2e7, 7e6), (120, 200)),
    "goode": ("+proj=igh +R=6371000", WORLD, (400, 800)),
    "goode at a wedge's tip": ("+proj=igh +R=6371000", square(2e5, -4.45e6, -1.9e5), (300, 300)),
    "healpix": ("+proj=healpix +R=6371000", WORLD, (250, 500)),
    "one pixel": ("EPSG:3413", square(1e3), (1, 1)),
    "one row": ("EPSG:3413", (-3e6, 1e6, 3e6, 1.001e6), (1, 5000)),
    "one column": (GEOSTATIONARY, (1e6, -5.6e6, 1.003e6, 5.6e6), (4100, 1)),
}


def grid_named(name):
    return geo.Grid(*GRIDS[name])
