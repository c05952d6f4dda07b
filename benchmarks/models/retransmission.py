from holtzen import *

chunks = data("chunks", 1000)
chunk = received = retries = 0
failed = False
while chunk < chunks and not failed:
    acked = False
    if flip(0.98):
        received = chunk + 1
        acked = flip(0.99)
    if acked:
        chunk += 1
        retries = 0
    elif retries < 2:
        retries += 1
    else:
        failed = True
