label: BC
conditioning: bc.py:NoReturn
